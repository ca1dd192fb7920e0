import pytest

from mrtools.execution.key_fields import KeyFields


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param("-n", "-10 -9.5 -9 0 0.05 .5 007 7 10", id="numbers"),
        pytest.param("-k1,1nr", "10 9 1e5 -1", id="reversed-numbers-without-exponents"),
        pytest.param("-k2,2 -k1,1nr", "10,a 9,a 10,ab 10,b", id="two-specs"),
        pytest.param("-k 1.2,1.3 -r", "acc bbz cab", id="characters-and-global-flag"),
        pytest.param("-k2", "z a,a a,a,a a,b", id="missing-field-first"),
        pytest.param("-k2r", "a,b a,a,a a,a z", id="missing-field-last-if-reversed"),
        pytest.param("-rn", "10 9", id="unknown-flag-is-ignored"),
    ],
)
def test_normalized_keys_ascend_in_the_comparators_order(options, expected):
    keys = list(map(KeyFields.parse(options, b",").normalize_key, expected.encode().split()))
    assert keys == sorted(set(keys))


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        pytest.param("-n", "0 -0 0.00", id="zeros"),
        pytest.param("-n", "1.5 01.50", id="fractions"),
        pytest.param("-k1,1", "a,x a,y a", id="other-fields"),
    ],
)
def test_tied_keys_have_one_normalized_key(options, keys):
    assert len(set(map(KeyFields.parse(options, b",").normalize_key, keys.encode().split()))) == 1


@pytest.mark.parametrize("options", ["-k0", "-k1.0", "-kx", "-k1,1f", "-k1,"])
def test_invalid_key_spec_is_rejected(options):
    with pytest.raises(ValueError, match="must have the form"):
        KeyFields.parse(options, b"\t")
