import random_loops

SEEDS = range(300)


def test_random_loops_agree_with_clang(tmp_path):
    results = list(random_loops.run(SEEDS, str(tmp_path), shrinks=False))
    assert {result.seed: result.fault for result in results if result.fault} == {}
    assert sum(result.has_run for result in results) > len(SEEDS) * 0.6
