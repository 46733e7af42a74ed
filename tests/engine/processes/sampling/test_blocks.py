"""The partition of draws into blocks."""

import pytest

from app.engine.processes.sampling.blocks import BLOCK_ITEMS, compute_max_block_size, iterate_blocks


@pytest.mark.parametrize("items", [0, 15, 700, 50_000, 100_000, 200_000])
def test_block_of_a_draw_is_independent_of_the_requested_range(items):
    blocks = list(iterate_blocks(1, range(int(30 * BLOCK_ITEMS / (items + 1))), items))
    assert sum(len(block.requested) for block in blocks) == blocks[-1].first + len(blocks[-1].requested)
    for block in blocks:
        for draw in (block.first, block.first + block.size - 1):
            (single_block,) = iterate_blocks(1, range(draw, draw + 1), items)
            assert (single_block.first, single_block.size) == (block.first, block.size)
            assert block.size <= compute_max_block_size(range(draw, draw + 1), items)
