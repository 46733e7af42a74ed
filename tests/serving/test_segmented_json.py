"""JSON that is parsed in segments equals JSON that the standard library parses whole."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import from_json

from app.core.cancellation import yield_callback
from app.serving import segmented_json

STRINGS = st.text(alphabet='a,"\\[]{}:é\n', max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | STRINGS
DOCUMENTS = st.recursive(SCALARS, lambda items: st.lists(items) | st.dictionaries(STRINGS, items), max_leaves=40)


def use_segment_size(byte_count):
    return patch.object(segmented_json, "_SEGMENT_BYTES", byte_count)


@settings(max_examples=300)
@given(DOCUMENTS, st.integers(1, 40), st.sampled_from([None, 1]))
def test_segments_give_the_document(document, segment_size, indent):
    text = json.dumps(document, indent=indent, ensure_ascii=False)
    with use_segment_size(segment_size):
        assert json.dumps(segmented_json._load_segments(text.encode())) == json.dumps(document)


def describe_outcome(parse, text):
    try:
        return json.dumps(parse(text))
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("segment_size", [1, 2, 5, 11, 24])
def test_any_corruption_gives_the_result_or_error_of_a_single_parse(segment_size):
    text = b'{"a":[1],"b":[2,{"c":"x,\\"]"}],"a":[3,[],[4,5]],"":{"d":6,"d":{"e":7,"f":8}}}'
    replacements = (b"", b",", b'"', b"[", b"]", b"{", b"}", b"\\", b"],[")
    corrupted = [text[:index] + new + text[index + 1 :] for index in range(len(text) + 1) for new in replacements]
    with use_segment_size(segment_size):
        for variant in [*corrupted, *(text[:index] for index in range(len(text)))]:
            assert describe_outcome(segmented_json.load_json, variant) == describe_outcome(from_json, variant), variant


def test_large_text_has_a_checkpoint_for_each_segment():
    document, checkpoints = {"data": {"rows": [[index, "a,b"] for index in range(300_000)]}}, []
    text = json.dumps(document).encode()
    with yield_callback.set(lambda: checkpoints.append(None)):
        assert segmented_json.load_json(text) == document
    assert len(checkpoints) > len(text) // 2**20 >= 4
