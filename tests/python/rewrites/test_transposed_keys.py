from blocks import Blocks, decoder, padded_inputs
from optimizing import assert_no_match, rewritten


def test_the_cache_of_keys_comes_and_goes_turned_and_its_new_rows_too(tmp_path):
    model = decoder()
    names = "shared-kv-heads,transposed-keys,new-cache-rows"
    result = rewritten(model, tmp_path, names, inputs=padded_inputs(model, tmp_path))
    assert [change["perm"] for change in result.answer["io_changes"]] == [[0, 1, 3, 2]] * 2 + [None]
    assert [1, 2, 8, 16] not in result.shapes("Transpose")


def test_keys_that_are_also_read_as_they_lie_stay(tmp_path):
    b = Blocks()
    k = b.input("k", [1, 2, 5, 8])
    assert_no_match(b.model(b.attend(b.input("q", [1, 2, 3, 8]), k, k)), tmp_path, "transposed-keys")
