"""`hexfit compare --profile`: what a device measured, beside the estimate."""

import csv
import io
import json

import pytest
from support import MODELS, hexfit, hexfit_json

CALL = ["compare", MODELS / "residual_cnn.onnx", "--effort", "quick", "--target", "sm8650"]
HEADER = "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier\n"
COMPILE = "0,FINALIZE,90000,US,BACKEND,ROOT,QNN (finalize) time\n0,UNKNOWN,70,US,BACKEND,SUB-EVENT,Completion\n"
STEM, GEMM = "/net.0/net.0.0/Conv", "/net.6/Gemm"
NODES = {f"{STEM}_token_1": 600, GEMM: 300, "Transpose_token_9": 100}


def run(us, nodes=NODES):
    rows = [f"BACKEND,{sum(nodes.values())},CYCLES,BACKEND,ROOT,Accelerator (execute) time (cycles)"]
    rows += [f"NODE,{cycles},CYCLES,BACKEND,SUB-EVENT,{name}:OpId_7 (cycles)" for name, cycles in nodes.items()]
    rows += [
        f"BACKEND,{us},US,BACKEND,ROOT,Accelerator (execute) time",
        f"BACKEND,{us - 1},US,BACKEND,ROOT,Accelerator (execute excluding wait) time",
        "UNKNOWN,UNKNOWN,OBJECT,BACKEND,ROOT,Unknown event type",
        f"EXECUTE,{us + 4000},US,BACKEND,ROOT,QNN (execute) time",
    ]
    return "".join(f"0,{row}\n" for row in rows)


def qhas(**changes):
    summary = {"time_us": 2000, "timeline_cycles": 2000, "total_dram_read": 4096, "total_dram_write": 512} | changes
    nodes = [
        {"qnn_op": name, "qnn_op_type": "Any", "cycles": 5000, "num_dominant_path_cycles_htp_0": cycles}
        for name, cycles in NODES.items()
    ]
    tables = {"htp_overall_summary": {"data": [summary]}, "qnn_op_instances_nodes": {"data": nodes}}
    return json.dumps({"header": {"artifact_type": "QHAS"}, "data": tables})


@pytest.fixture
def call(tmp_path):
    def with_profile(text, encoding="utf-8"):
        (tmp_path / "profile").write_bytes(text.encode(encoding))
        return [*CALL, "--profile", tmp_path / "profile"]

    return with_profile


def shares(measured):
    return {layer["layer"]: pytest.approx(layer["share"]) for layer in measured["layers"]}


def test_the_time_is_the_median_of_the_runs_after_the_first_and_cycles_are_only_shares(call):
    words = call(HEADER + COMPILE + run(9000, dict.fromkeys(NODES, 9000)) + run(1300) + run(1000) + run(1100))
    answer = hexfit_json(*words)
    measured, forecast = answer["measured"], answer["plan"]["forecast"]
    assert (measured["time_ms"], measured["runs"], answer["vendor"]) == (1.1, 3, None)
    assert shares(measured) == {STEM: 0.6, GEMM: 0.3, "Transpose_token_9": 0.1}
    assert {layer["ms"] for layer in measured["layers"]} == {None}
    ours = {layer["layer"]: layer["ms"] for layer in forecast["time"]["layers"]}
    assert [layer["estimated_ms"] for layer in measured["layers"]] == [ours[STEM], ours[GEMM], None]
    assert measured["layers"][0]["estimated_share"] == pytest.approx(ours[STEM] / sum(ours.values()))
    screen = " ".join(hexfit(*words).stdout.split())
    assert "Measured on the device 1.1 ms" in screen
    assert "does not list layers that take" in screen
    assert "10% - Transpose_token_9" in screen
    assert "shares are of work, not of time" in screen


def test_a_qhas_summary_gives_times_on_the_critical_path_and_bytes(call):
    measured = hexfit_json(*call(qhas()))["measured"]
    assert (measured["time_ms"], measured["read_total"], measured["write_total"]) == (2, 4096, 512)
    assert shares(measured) == {STEM: 0.3, GEMM: 0.15, "Transpose_token_9": 0.05}
    assert [layer["ms"] for layer in measured["layers"]] == pytest.approx([0.6, 0.3, 0.1])


def test_a_fused_node_counts_with_its_layer_whatever_count_the_provider_adds(call):
    nodes = {f"{STEM}_token_1_2": 500, "/net.0/net.0.2/Relu_3": 250, f"{GEMM}_3": 250}
    measured = hexfit_json(*call(HEADER + run(1000, nodes)))["measured"]
    assert shares(measured) == {STEM: 0.75, GEMM: 0.25}
    assert len(measured["layers"][0]["nodes"]) == 2


def test_graphs_are_summed_or_picked_and_an_earlier_session_is_left_out(call):
    turn = run(1000, {STEM: 30}) + run(500, {GEMM: 10})
    words = call(HEADER + COMPILE + run(7000) * 5 + COMPILE * 2 + turn * 3)
    measured = hexfit_json(*words)["measured"]
    assert (measured["time_ms"], shares(measured)) == (1.5, {STEM: 0.75, GEMM: 0.25})
    assert "5 runs before" in measured["notes"][0]
    assert hexfit_json(*words, "--graph", 2)["measured"]["time_ms"] == 0.5


def test_a_basic_profile_has_only_a_time(call):
    measured = hexfit_json(*call(HEADER + run(900, {}) + run(800, {})))["measured"]
    assert (measured["time_ms"], measured["layers"]) == (0.8, [])


def test_names_stay_text_and_another_model_is_noticed(call):
    names = ['a,"b",c', '"open', "\x1b[2J"]
    words = call(HEADER + run(1000, dict.fromkeys(names, 1)))
    assert set(shares(hexfit_json(*words)["measured"])) == set(names)
    screen = hexfit(*words).stdout
    assert "\x1b" not in screen
    assert "Is it the file that was run?" in " ".join(screen.split())


def test_a_profile_that_a_spreadsheet_saved_reads_alike(call):
    text = HEADER + run(1000, NODES | {"a,b;c": 1000})
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(line.split(",", 6) for line in text.splitlines())
    expected = hexfit_json(*call(text))["measured"]
    assert hexfit_json(*call(saved.getvalue(), "utf-16"))["measured"] == expected


def test_a_profile_goes_with_a_compile_log(call, tmp_path):
    (tmp_path / "log").write_text("DDR bandwidth summary\nspill_bytes=64\nfill_bytes=64\n")
    answer = hexfit_json(*call(qhas()), "--log", tmp_path / "log")
    assert (answer["vendor"]["spill"], answer["measured"]["time_ms"]) == (64, 2)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "profiling_level=detailed"),
        ("a,b\n1,2\n", "is no profile"),
        (HEADER + COMPILE, "no whole run"),
        (HEADER + run(1000).replace("600", "6e"), "line 3"),
        (HEADER + run(-5), "negative"),
        (HEADER + run(1000).replace(",US,", ",MS,"), "microseconds"),
        (qhas()[:-5], "not JSON"),
        ('{"execution_summary": {}}', "no QHAS summary"),
        (qhas(time_us="fast"), "time_us"),
    ],
)
def test_a_bad_profile_names_the_cause_and_the_fix(call, text, saying):
    error = hexfit(*call(text), code=2).stderr
    assert saying in error
    assert "fix:" in error
