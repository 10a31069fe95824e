#include "base/csv.h"

#include <gtest/gtest.h>

#include <array>

namespace hexfit {
namespace {

constexpr auto kKnown = std::to_array<std::string_view>({"model_name", "time"});

CsvReader open(const std::string& text) { return {text, "t.csv", kKnown}; }

std::string error_of(const std::string& text) {
  try {
    CsvReader csv = open(text);
    const std::size_t time = csv.require({"time"});
    while (csv.next()) static_cast<void>(csv.integer(time));
  } catch (const BadInput& error) {
    return error.what();
  }
  return "no error";
}

TEST(Csv, EveryWayOfSavingGivesTheSameRow) {
  for (const char* text : {"model_name,time\na b,12\n", "model_name,time\r\na b,12", "model_name,time\ra b,12\r",
                           "Time;Model Name\n12,0;a b\n", "model-name\ttime\t\na b\t +12 \t\n",
                           "Model name,[Time]\na b,1.200e+01\n", "sep=;\nmodel_name;time\na b;12.0\n",
                           "Time, by model\n\n,,\n\"model_name\", \"time\"\n\n\"a b\", \"12\" \n,\n# the end\n"}) {
    SCOPED_TRACE(text);
    CsvReader csv = open(text);
    const std::size_t name = csv.require({"model_name"});
    const std::size_t time = csv.require({"time"});
    ASSERT_TRUE(csv.next());
    EXPECT_EQ(csv.text(name), "a b");
    EXPECT_EQ(csv.integer(time), 12);
    EXPECT_EQ(csv.real(time), 12.0);
    EXPECT_FALSE(csv.next());
  }
}

TEST(Csv, LineNumbersCountBlankLinesAndBreaksInsideQuotes) {
  EXPECT_EQ(error_of("title\nmodel_name,time\n\n\"a\nb\",1\nc,x\n"),
            R"(t.csv, line 6: time is "x", not a whole number)");
}

TEST(Csv, NumbersThatAreAmbiguousOrInexactAreRefused) {
  for (const std::string number :
       {"1.000", "1,000", "1.05E+06", "1.5", "1.25e1", "1e-1", "+-1", "9223372036854775808"}) {
    EXPECT_TRUE(error_of("model_name;time\na;" + number).starts_with("t.csv, line 2: time is \"" + number)) << number;
  }
}

TEST(Csv, AMarkThatMayPartThousandsIsRefusedBesideTheOtherMark) {
  const auto sum = [](const std::string& rows) {
    CsvReader csv = open("model_name;time\n" + rows);
    double total = 0;
    while (csv.next()) total += csv.real(1);
    return total;
  };
  EXPECT_EQ(sum("a;1,250\nb;0,5"), 1.75);
  EXPECT_EQ(sum("a;1.25\nb;0,500"), 1.75);
  EXPECT_THROW(sum("a;1,250\nb;0.5"), BadInput);
  EXPECT_THROW(sum("a;0,5\nb;1.250"), BadInput);
}

TEST(Csv, ColumnsThatWereNotAskedForAreListed) {
  CsvReader csv = open("model_name,tiem,,time\n");
  ASSERT_TRUE(csv.find({"model_name"}) && csv.find({"time"}));
  EXPECT_EQ(csv.ignored_columns(), std::vector<std::string>{"tiem"});
}

TEST(Csv, BrokenShapesAreNamed) {
  EXPECT_EQ(error_of(" \n"), "t.csv is empty");
  EXPECT_EQ(error_of("a,1\n"), "t.csv has no header row");
  EXPECT_EQ(error_of("model_name,x\n"), R"(t.csv, line 1: the header has no column "time")");
  EXPECT_EQ(error_of("time,Time\n"), R"(t.csv, line 1: the columns "time" and "time" mean the same)");
  EXPECT_EQ(error_of("model_name,time\na\n"), "t.csv, line 2: the row has 1 cell, and the header has 2");
  EXPECT_EQ(error_of("model_name,time\na,1,2\n"), "t.csv, line 2: the row has 3 cells, and the header has 2");
  EXPECT_EQ(error_of("model_name,time\n\"a,1\n"), "t.csv, line 2: a quote is never closed");
}

TEST(Csv, WrittenTextIsReadBackUnchanged) {
  for (const std::string name : {"a,b", "say \"hi\"", "two\nlines", " padded ", "=1+1", "a;b"}) {
    CsvReader csv = open("model_name,time\n" + csv_row(std::vector<std::string>{name, "1"}, Formulas::kKeep));
    ASSERT_TRUE(csv.next());
    EXPECT_EQ(csv.text(0), name);
  }
}

TEST(Csv, FormulasAreDisarmedButNegativeNumbersAreNot) {
  EXPECT_EQ(csv_row(std::vector<std::string>{"=A1", "-1+2", "-1.5", "@x,y"}), "'=A1,'-1+2,-1.5,\"'@x,y\"\n");
}

}  // namespace
}  // namespace hexfit
