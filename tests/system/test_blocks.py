"""Layers and techniques."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from kbf_jax.system.over_blocks import DIFFERING_BLOCK
from kbf_jax.validation.metrics import cross_entropy
from tests.synthetic import sources, split, truth


def block(name, seed, r=70, n=2, **settings):
    return sources(r, n, seed=seed, **settings).drop(columns="source").add_prefix(f"{name}:")


def tables(*blocks, n=2):
    """A population of 40 sources, and the known and trace sets of the others."""
    table = pd.concat(blocks, axis=1)
    table.insert(0, "source", np.arange(len(table)) // n)
    return table[: 40 * n], *split(table[40 * n :], 1)


def without(table, name):
    return table.loc[:, ~table.columns.str.startswith(f"{name}:")]


def cllr(result):
    return cross_entropy(result.table["log10_bf"].fillna(0), truth(result))


TOP, PRIMER = block("top", 1, within=0.1), block("primer", 2, within=0.1)
POPULATION, KNOWN, TRACE = tables(TOP, PRIMER)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION, model="profile")


def test_weak_blocks_add_up():
    data = tables(*(block(f"b{j}", j, p=2, within=0.4) for j in range(5)))
    system = kbf_jax.fit(data[0], model="profile")
    every, fewer, one = (
        cllr(system.compare(data[1].iloc[:, :width], data[2].iloc[:, :width])) for width in (11, 7, 3)
    )
    assert every < 0.7 * fewer < 0.5 * one
    assert {"any 2", "any 3", "any 4", "b0"} < set(system.table["blocks"])


def test_each_block_has_its_factor_and_the_members_sum_to_the_joint_one(system):
    result = system.compare(KNOWN, TRACE)
    assert result.blocks["block"].tolist() == ["top", "primer"] * len(result.table)
    top_alone = system.compare(without(KNOWN, "primer"), TRACE)
    np.testing.assert_allclose(result.blocks["log10_bf"][::2], top_alone.table["log10_bf"])
    assert "too little was measured in both sets: primer" in top_alone.table["notes"][0]
    np.testing.assert_allclose(
        result.members.iloc[:, 2:].sum(axis=1), result.table["log10_bf_calibrated"], atol=1e-4
    )


def test_a_block_that_clearly_differs_prevents_support(system):
    other_primer = TRACE.assign(**{name: np.roll(TRACE[name], 1) for name in PRIMER})
    result = system.compare(KNOWN, other_primer)
    same = truth(result)
    differs = result.blocks["log10_bf"][1::2].to_numpy()[same] <= -1
    assert differs.sum() > 25
    assert not (result.table["log10_bf"][same][differs] > 0).any()
    assert set(result.table["guard"][same & result.table["withheld"]]) <= {DIFFERING_BLOCK}
    assert result.table["differs_at"][same][differs].str.startswith("primer: f").mean() > 0.9


def test_a_block_that_is_given_twice_adds_nothing(system):
    again = 1000 * TOP.rename(columns=lambda name: name.replace("top", "again"))
    population, known, trace = tables(TOP, again)
    twice, once = kbf_jax.compare(population, known, trace), kbf_jax.compare(*tables(TOP))
    np.testing.assert_allclose(twice.table["log10_bf"], once.table["log10_bf"], atol=1e-6)
    assert any("again repeats top" in note for note in twice.notes)
    stand_in = twice.system.compare(without(known, "top"), trace)
    np.testing.assert_allclose(stand_in.table["log10_bf"], once.table["log10_bf"], atol=1e-3)


def test_a_set_may_leave_a_block_empty_or_have_it_on_other_rows(system):
    empty = TRACE.assign(**dict.fromkeys(PRIMER, np.nan))
    pd.testing.assert_frame_equal(
        system.compare(KNOWN, empty).table, system.compare(KNOWN, without(TRACE, "primer")).table
    )
    apart = system.compare(KNOWN, pd.concat([without(TRACE, "top"), without(TRACE, "primer")]))
    np.testing.assert_allclose(apart.blocks["log10_bf"], system.compare(KNOWN, TRACE).blocks["log10_bf"])
    assert (apart.table["log10_bf"][truth(apart)] > 1).mean() > 0.8


def test_sets_without_a_shared_block_get_no_factor(system):
    table = system.compare(without(KNOWN, "top"), without(TRACE, "primer")).table
    assert table["withheld"].all()
    assert "No block has enough measurements in both" in table["guard"][0]


def test_a_population_may_have_its_blocks_on_other_rows(system):
    apart = pd.concat([without(POPULATION, "primer"), without(POPULATION, "top")])
    result = kbf_jax.compare(apart, KNOWN, TRACE, model="profile")
    np.testing.assert_allclose(result.table["log10_bf"], system.compare(KNOWN, TRACE).table["log10_bf"])


def test_a_spectrum_and_named_features_are_two_blocks(tmp_path):
    spectra = simulate_paint(50, 2).drop(columns="source")
    population, known, trace = tables(spectra, sources(50, 2, within=0.05).drop(columns="source"))
    system = kbf_jax.load_system(kbf_jax.fit(population).save(tmp_path / "system.kbf"))
    assert [(each.name, each.kind) for each in system.fitted.schema.blocks] == [
        ("spectrum", "spectrum"),
        ("features", "features"),
    ]
    # The spectrum's grid is its own, so a coarser one is interpolated.
    coarse = trace.drop(columns=spectra.columns[1::2])
    result = system.compare(known, coarse)
    assert any("Interpolated" in note for note in result.notes)
    assert result.blocks["in_both_sets"].all()
    assert kbf_jax.verify(kbf_jax.save(result, tmp_path / "case"), system)


def test_a_kernel_of_ones_own_sees_the_whole_row():
    widths = set()

    def kernel(x, y):
        widths.add(len(x))
        return -np.abs(x - y).sum()

    assert (
        kbf_jax.compare(POPULATION[:24], KNOWN[:1], TRACE[:1], kernel=kernel, model="score-lr").blocks is None
    )
    assert widths == {8}


def test_a_block_of_limits_that_say_nothing_counts_as_lacking(system):
    primer = [name for name in TRACE if name.startswith("primer:")]
    vague = system.compare(KNOWN[:8], TRACE[:8].assign(**dict.fromkeys(primer, "<1000")))
    lacking = system.compare(KNOWN[:8], without(TRACE[:8], "primer"))
    np.testing.assert_allclose(vague.table["log10_bf"][truth(vague)], lacking.table["log10_bf"][truth(vague)])


def test_sets_in_which_nothing_was_detected_are_no_copies_and_get_no_factor(system):
    known, trace = (each[:1].assign(**dict.fromkeys(each.columns[1:], "<1000")) for each in (KNOWN, TRACE))
    table = system.compare(known, trace).table
    assert table["withheld"].all()
    assert "copies" not in table["notes"][0]


def test_a_lacking_column_is_named_with_its_block(system):
    with pytest.raises(kbf_jax.InputError, match="lacks the column 'top:f0x'"):
        system.compare(KNOWN, TRACE.drop(columns="top:f0x"))
