"""Cells as databases, statistics programs and spreadsheets in other languages write them."""

import numpy as np
import pandas as pd
import pytest
import torch

import gasser
from tests.reading.helpers import advised, read, refusal, with_columns

SECONDS = np.random.default_rng(0).integers(365 * 86400, size=80)
TIMES = pd.Series(pd.to_datetime(SECONDS, unit="s", origin="2023-01-01"))
DAYS = TIMES.dt.normalize()
MONTHS = DAYS.dt.to_period("M").dt.start_time
PATH = pd.DataFrame({"source": range(5), "target": range(1, 6)})


def dense(folder, cells, **keys):
    return with_columns(folder, {"x": list(cells)}, **keys).features.to_dense()


@pytest.mark.parametrize(
    ("form", "times", "hours_from_utc"),
    [
        ("%Y-%m-%d %H:%M:%S CET", TIMES, 1),
        ("%Y/%m/%d %I:%M:%S %p EST", TIMES, -5),
        ("%d-%b-%y %I.%M.%S.000000 %p", TIMES, 0),
        ("%Y/%m/%d %I:%M:%S %p GMT+2", TIMES, 2),
        ("%Y-%m-%d %H:%M:%S UTC-03:30", TIMES, -3.5),
        ("%a %b %d %Y %H:%M:%S GMT+1000", TIMES, 10),
        ("%d%b%Y:%H:%M:%S", TIMES, 0),
        ("%b  %d %Y  %I:%M%p", TIMES.dt.floor("min"), 0),
        ("%d/%b/%y %I:%M %p", TIMES.dt.floor("min"), 0),
        *((form, DAYS, 0) for form in ("%d/%b/%Y", "%d%b%y", "%b-%d-%Y", "%Y-%b-%d", "%a %d/%m/%Y")),
        *((form, DAYS, 0) for form in ("%d %b '%y", "%b %d, '%y")),
        *((form, TIMES.dt.floor("min"), 0) for form in ("%d.%m.%Y %H.%M", "%d/%m/%Y %I.%M %p", "%d/%m/%Y %Hh%M")),
        *((form, MONTHS, 0) for form in ("%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%Y-%b", "%Y %B", "%b '%y", "%Y年%m月")),
    ],
)
def test_a_date_gives_the_features_of_its_iso_form(tmp_path, form, times, hours_from_utc):
    local_times = times + pd.Timedelta(hours=hours_from_utc)
    expected = dense(tmp_path, times.dt.strftime("%Y-%m-%d %H:%M:%S"))
    assert torch.equal(dense(tmp_path, local_times.dt.strftime(form)), expected)


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"{n // 1000:,},50 kr".replace(",", " ", 1),
        lambda n: f"{n:,}\N{NO-BREAK SPACE}zł".replace(",", "\N{NO-BREAK SPACE}"),
        lambda n: f"${n % 997 / 10}K" if n % 2 else f"${n % 997}",
        lambda n: f"-R$ {n},50",
        lambda n: f"{n % 24}h {n % 59}m",
        lambda n: f"{n % 997} km/h",
        lambda n: f"{n % 997} sq ft",
        lambda n: f"INR {n}",
        lambda n: f"{pd.Timestamp(n, unit='s')} America/New_York",
        lambda n: f"{n // 3600 % 24}:{n // 60 % 60:02}",
        lambda n: str(pd.Timedelta(seconds=n)),
        lambda n: f"{pd.Timestamp(n, unit='s')} NZDT",
        lambda n: f"{pd.Timestamp(n, unit='s'):%d-%b}",
        lambda n: f"{pd.Timestamp(n, unit='s'):%b %d}",
        lambda n: f"{n % 28 + 1}. {['Januar', 'März', 'April', 'Mai', 'Oktober'][n % 5]} 2024",
        lambda n: f"{n % 28 + 1} de {['enero', 'abril', 'agosto'][n % 3]} de 2024",
        lambda n: f"{n % 28 + 1:02}-{['Mrz', 'Okt', 'Dez'][n % 3]}-24",
        lambda n: f"{['février', 'août', 'décembre'][n % 3]} {2000 + n % 23}",
        lambda n: f"{2000 + n % 23}Q{n % 4 + 1}",
        lambda n: f"2024-W{n % 52 + 1:02}",
        lambda n: f"{pd.Timestamp(n, unit='s'):%Y-%m-%d 오후 %I:%M:%S}",
        lambda n: f"{pd.Timestamp(n, unit='s'):%Y-%m-%dT%H:%M:%S}+01:00[Europe/Berlin]",
        lambda n: f"{pd.Timestamp(n, unit='s'):%Y-%m-%d-%H.%M.%S.000000}",
        lambda n: f"R{n % 9973:,}.50",
        lambda n: f"NGN {n:,}",
        lambda n: f"[{n / 8}]",
        lambda n: f"=B{n % 997}*2",
        lambda n: f"Rp{n:,}".replace(",", "."),
        lambda n: f'"""{pd.Timestamp(n, unit="s")}"""',
    ],
)
def test_quantities_that_cannot_be_parsed_do_not_become_text(tmp_path, spell):
    assert "dataset.ignore=[x]" in refusal(dense, tmp_path, [spell(int(n)) for n in SECONDS])


@pytest.mark.parametrize(
    "form",
    [
        "E{0}.{0}",
        "192.168.1{0}.2{0}",
        "{0}-ABC-{0}",
        "Toyota 19{0}",
        "Outlet {0}",
        "GEN-{0}",
        "Asked about a loan at 9:{0}, and called again",
    ],
)
def test_codes_and_sentences_are_not_taken_for_quantities(tmp_path, form):
    graph = with_columns(tmp_path, {"x": [form.format(n) for n in range(10, 50)] * 3})
    assert graph.schema["columns"][0]["kind"] in ("category", "text")


@pytest.mark.parametrize("placeholder", ["9999-12-31", "2999-12-31 23:59:59", "1900-01-01", "1969-12-31 19:00"])
def test_a_distant_placeholder_date_is_missing_or_real_as_the_user_says(tmp_path, placeholder):
    days = DAYS.dt.strftime("%Y-%m-%d").tolist()
    as_missing, as_real = advised(refusal(dense, tmp_path, [*days, placeholder]))
    assert torch.equal(dense(tmp_path, [*days, placeholder], **dict([as_missing])), dense(tmp_path, [*days, ""]))
    assert dense(tmp_path, [*days, placeholder], **dict([as_real]))[-1, 0].abs() > 10_000


def test_the_first_day_of_1970_is_real_among_dates_of_birth(tmp_path):
    assert dense(tmp_path, ["1961-05-17", "1970-01-01", "1983-11-02"]).shape == (3, 5)


def test_dates_that_a_spreadsheet_half_converted_are_refused(tmp_path):
    edges = pd.DataFrame({"source": range(79), "target": range(1, 80)})

    def read(cells):
        pd.DataFrame({"id": range(80), "x": cells}).to_excel(tmp_path / "nodes.xlsx", index=False)
        return gasser.read(edges, nodes=tmp_path / "nodes.xlsx").features.to_dense()

    swapped = [f"{day:%d/%m/%Y}" if day.day > 12 else pd.Timestamp(day.year, day.day, day.month) for day in DAYS]
    assert "swapped" in refusal(read, swapped)
    some_typed = [f"{day:%d/%m/%Y}" if row % 2 else day for row, day in enumerate(DAYS)]
    assert torch.equal(read(some_typed), read(DAYS))


def test_an_error_in_another_language_is_a_missing_number(tmp_path):
    assert torch.equal(dense(tmp_path, ["1", "#NV", "4", "#WERT!"]), dense(tmp_path, ["1", "", "4", ""]))


@pytest.mark.parametrize("failed_lookup", ["#NV", "Unknown", "Not found", "0", "-1"])
@pytest.mark.parametrize("ids", [[f"C{n:03}" for n in range(30)], [f"{a}{b}@x.org" for a in "abcde" for b in "uvwxyz"]])
def test_a_failed_lookup_is_not_a_node(failed_lookup, ids):
    edges = pd.DataFrame({"source": ids, "target": [*ids[2:], failed_lookup, failed_lookup]})
    assert repr(failed_lookup) in refusal(gasser.read, edges)
    assert gasser.read(edges, exact_ids=True).num_nodes == 31


def test_a_placeholder_among_the_edges_dates_is_missing_once_the_user_says_so():
    def dates(last, **keys):
        ended = [*DAYS.dt.strftime("%Y-%m-%d"), last]
        graph = gasser.read(pd.DataFrame({"source": range(81), "target": range(1, 82), "ended": ended}), **keys)
        return graph.edge_rows.columns[0].values

    as_missing, _ = advised(refusal(dates, "9999-12-31"))
    np.testing.assert_array_equal(dates("9999-12-31", **dict([as_missing])), dates(""))


def test_a_placeholder_among_the_edges_times_is_missing_or_real_as_the_user_says():
    ended = [*DAYS.dt.strftime("%Y-%m-%d"), "9999-12-31"]
    edges = pd.DataFrame({"source": range(81), "target": range(1, 82), "ended": ended})
    as_missing, as_real = advised(refusal(gasser.read, edges, time="ended"))
    assert np.isnan(gasser.read(edges, time="ended", **dict([as_missing])).edge_rows.times[-1])
    assert gasser.read(edges, time="ended", **dict([as_real])).edge_rows.times[-1] > 2e6


def test_an_edges_duration_is_refused_but_a_logs_time_of_day_is_not():
    edges = pd.DataFrame({"source": range(80), "target": range(1, 81)})
    assert "duration" in refusal(gasser.read, edges.assign(duration=TIMES.dt.strftime("%H:%M:%S")))
    assert "duration" in refusal(gasser.read, edges.assign(time=TIMES.dt.strftime("%H:%M:%S")))
    for days in ({"sent": DAYS}, {"sent": DAYS.dt.strftime("%d/%m/%Y")}, {"date": DAYS.dt.strftime("%Y%m%d")}):
        assert gasser.read(edges.assign(**days, time=TIMES.dt.strftime("%H:%M:%S"))).num_edges == 80


@pytest.mark.parametrize(
    "periods", [[f"20{year:02}/{year + 1:02}" for year in range(5, 15)], ["2023-1", "2023-2", "2024-1", ""]]
)
def test_seasons_and_terms_are_not_months(tmp_path, periods):
    assert with_columns(tmp_path, {"x": periods * 5}).schema["columns"][0]["values"] == sorted(periods)


def test_ip_addresses_do_not_decide_the_decimal_separator(tmp_path):
    sizes = [f"1.{number}" for number in range(101, 141)]
    graph = with_columns(tmp_path, {"size": sizes, "host": ["192.168.100.101", "192.168.100.102"] * 20})
    assert graph.schema["columns"][0]["mean"] == pytest.approx(1.1205)


def test_billions_with_points_are_numbers_even_if_one_looks_like_an_ip_address(tmp_path):
    assert dense(tmp_path, ["192.168.100.101", "2.500.000.000"]).flatten().tolist() == pytest.approx(
        [1.921681e11, 2.5e9]
    )


def test_versions_are_codes_or_dates_as_the_user_says(tmp_path):
    versions = ["1.13.10", "1.14.12", "2.11.10"] * 10
    assert "version" in refusal(dense, tmp_path, versions)
    assert dense(tmp_path, versions, categories=["x"]).sum(0).tolist() == [10, 10, 10]
    as_dates = dense(tmp_path, ["1.3.24", "2.3.24", "5.3.24"], day_first=True)
    assert torch.equal(as_dates, dense(tmp_path, ["2024-03-01", "2024-03-02", "2024-03-05"]))


def test_a_few_cells_in_the_last_columns_are_a_summary_or_features_as_the_user_says(tmp_path):
    columns = {"x": list(map(str, SECONDS)), "Statistic": ["Mean", "Max", *[""] * 78], "Value": ["5", "9", *[""] * 78]}
    as_summary, as_features = advised(refusal(with_columns, tmp_path, columns))
    assert with_columns(tmp_path, columns, **dict([as_summary])).num_features == 1
    assert with_columns(tmp_path, columns, **dict([as_features])).num_features == 6


def test_numbers_with_a_unit_are_refused_in_a_mostly_empty_column(tmp_path):
    assert "unit" in refusal(dense, tmp_path, [f"{number}kg" for number in range(40)] + [""] * 200)


def test_house_numbers_are_not_taken_for_numbers_with_a_unit(tmp_path):
    numbers = [f"{number}a" if number % 5 == 0 else str(number) for number in range(60)]
    assert with_columns(tmp_path, {"x": numbers * 3}).schema["columns"][0]["kind"] == "category"


def test_a_tall_column_beyond_an_empty_one_is_a_summary_or_a_feature_as_the_user_says(tmp_path):
    columns = {"x": list(map(str, SECONDS)), "": [""] * 80, "top": [*map(str, SECONDS[:30] % 97), *[""] * 50]}
    as_summary, as_feature = advised(refusal(with_columns, tmp_path, columns))
    assert with_columns(tmp_path, columns, **dict([as_summary])).num_features == 1
    assert with_columns(tmp_path, columns, **dict([as_feature])).num_features == 3


def test_numbers_that_may_be_names_or_positions_of_the_ends_are_refused(tmp_path):
    path = tmp_path / "edges.csv"
    pd.DataFrame([["ann", "bob", 0.5], ["bob", "cy", 1.5], ["cy", "di", 2.5]]).to_csv(path)
    assert advised(refusal(gasser.read, path, source=1, target=2)) == [("source", "0")]
    for ends in ({"source": "0", "target": "1"}, {"source": 0, "target": 1}):
        assert sorted(gasser.read(path, header=True, **ends).ids) == ["ann", "bob", "cy", "di"]


@pytest.mark.parametrize("words", [["north", "south"], ["asked about a loan", "asked for a new card"]])
@pytest.mark.parametrize(("trained", "later"), [("", "NA"), ("NA", ""), ("NULL", "\\N"), ("", "#N/A")])
def test_a_later_file_may_spell_a_missing_word_in_another_way(tmp_path, words, trained, later):
    graph = with_columns(tmp_path, {"x": [*words, *words, trained] * 10})
    later_graph = with_columns(tmp_path, {"x": [*words, *words, later] * 10}, like=graph.schema)
    assert torch.equal(later_graph.features.to_dense(), graph.features.to_dense())


def test_north_america_stays_apart_from_a_missing_region_and_a_minus_sign_is_not_missing(tmp_path):
    regions = with_columns(tmp_path, {"x": ["EU", "NA", ""]})
    later = with_columns(tmp_path, {"x": ["NA", "", "NULL"]}, like=regions.schema)
    assert torch.equal(later.features.to_dense(), regions.features.to_dense()[[1, 2, 2]])
    plans = with_columns(tmp_path, {"x": ["Gold", "None", "NULL"]})
    later = with_columns(tmp_path, {"x": ["Gold", "None", ""]}, like=plans.schema)
    assert torch.equal(later.features.to_dense(), plans.features.to_dense())
    signs = with_columns(tmp_path, {"x": ["plus", "-", "-"]})
    assert not with_columns(tmp_path, {"x": ["", "-"]}, like=signs.schema).features.to_dense()[0].any()


def test_later_edges_may_spell_a_missing_category_in_another_way(tmp_path):
    def edges(missing):
        return "source,target,channel\n" + "".join(f"{i},{i + 1},{missing if i % 2 else 'web'}\n" for i in range(80))

    graph = read(tmp_path, edges("NA"))
    (trained,), (later,) = graph.edge_rows.columns, read(tmp_path, edges(""), like=graph.schema).edge_rows.columns
    assert later.categories == trained.categories == ("na", "web")
    np.testing.assert_array_equal(later.values, trained.values)


def test_a_column_whose_heading_is_in_the_row_above_is_not_lost(tmp_path):
    edges, nodes = "source,target\na,b\nb,c\n", ",Demographics,label\nid,age,\na,30,x\nb,41,y\nc,25,x\n"
    (leaving_out,) = advised(refusal(read, tmp_path, edges, nodes))
    assert read(tmp_path, edges, nodes, **dict([leaving_out])).num_features == 1
    assert read(tmp_path, edges, nodes, label=2).class_names == ("x", "y")


WORD_COUNTS = np.random.default_rng(0).integers(2, size=(80, 40))
EMBEDDINGS = np.random.default_rng(0).normal(size=(80, 40))


@pytest.mark.parametrize(
    "cells",
    [
        [",".join(map(str, row)) for row in WORD_COUNTS],
        [str(row.tolist()) for row in WORD_COUNTS],
        [str(list(row)) for row in EMBEDDINGS],
        [str(row) for row in EMBEDDINGS],
        [repr(row) for row in EMBEDDINGS.astype(np.float32)],
        [str(row) for row in torch.from_numpy(EMBEDDINGS)],
    ],
    ids=["joined", "list", "list of NumPy's scalars", "NumPy's str", "NumPy's repr", "tensor"],
)
def test_a_vector_saved_as_text_is_neither_words_nor_left_out(cells):
    assert "vectors as text" in refusal(gasser.read, PATH, nodes=pd.DataFrame({"id": range(80), "x": cells}))


def test_lists_of_numbered_words_are_a_bag_of_words(tmp_path):
    cells = [", ".join(map(str, np.flatnonzero(row))) for row in WORD_COUNTS]
    assert (dense(tmp_path, cells) > 0).sum(1).tolist() == WORD_COUNTS.sum(1).tolist()


@pytest.mark.parametrize("time_of_day", [" 14:00 +0000", " 14:00:00.0000"])
def test_four_digits_in_the_time_of_day_are_no_year(tmp_path, time_of_day):
    births = pd.date_range("1950-01-20", "2000-01-20", periods=80).normalize()
    short_years = dense(tmp_path, births.strftime("%d/%m/%y") + time_of_day)
    assert torch.equal(short_years, dense(tmp_path, births.strftime("%Y-%m-%d 14:00")))


@pytest.mark.parametrize("form", ["978-0-{0:03}-{0:05}-1", "06 12 34 56 {0:02}"])
def test_groups_of_digits_are_no_vectors(tmp_path, form):
    assert with_columns(tmp_path, {"x": [form.format(row) for row in range(80)]}).num_nodes == 80


def test_free_text_may_say_ditto(tmp_path):
    reviews = ["Ditto", *(f"the {row % 7} rooms were clean enough" for row in range(40))]
    assert with_columns(tmp_path, {"x": reviews}).schema["columns"][0]["kind"] == "text"


def test_a_time_of_day_may_stand_on_a_line_of_its_own():
    def features(form):
        nodes = pd.DataFrame({"id": range(80), "x": TIMES.dt.strftime(form)})
        return gasser.read(PATH, nodes=nodes).features.to_dense()

    assert torch.equal(features("%d %b %Y\n%H:%M:%S"), features("%Y-%m-%d %H:%M:%S"))
