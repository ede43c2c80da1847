"""Spikes from text, as people save it."""

import io
import math
from decimal import Decimal, localcontext
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fastnn as fnn
from fastnn.readers import chunks, text as text_reader
from fastnn.readers.layout import Layout, _Header
from fastnn.readers.options import Options
from fastnn.readers.sample import LONGEST_LINE, Line
from fastnn.readers.scanner import Scanner
from spike_tables import TABLE, by_label

NEST = "# NEST version: 3.10.0\n# RecordingBackendASCII version: 2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "spikes.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return by_label(fnn.read_spikes(tmp_path / "spikes.txt", **options))

    return read


@pytest.fixture(params=["all at once", "row by row"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(text_reader, "_WORTH_SCANNING_BYTES", 0 if request.param == "all at once" else math.inf)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,time_ms\n7,0.5\n12,4.1\n7,1200\n", {}),
        ("id,time_ms\n7,0.5\n12,4.1\n7,1200", {"unit": "ms"}),
        ("\ufeffTime (s);Unit\r\n0,0005;7\r\n0,0041;12\r\n1,2;7\r\n", {}),
        ("neuronID\tspikeTime [µs]\n7\t500\n12\t4100\n7\t1200000\n", {}),
        ("unit id   spike time (ms)\n  7  0,5\n 12  4,1\n  7  1200\n", {}),
        ("Spike times, day 3\nMouse,12\n\nunit, t_ms\n# good\n7, 0.5\n,\n\n12, 4.1  # late\n7, 1.2e3\n\n", {}),
        ('sep=,\n"cell","time_ms",\n"7","0,5",\n"12","4,1",\n"7","1200",\n', {}),
        (',unit,time_ms,notes\n0,7.0,0.5,\n1,12.0,4.1,"big, late"\n2,7.0,1200.0,\n', {}),
        ("id;time\n;ms\n7;0.5\n12;4.1\nid;time\n7;1200\n", {}),
        ("# id time_ms\n7.0e+00 5.0e-01\n1.2e+01 4.1e+00\n7.0e+00 1.2e+03\n", {}),
        ("% times in ms\n0.5 7\n4.1 12\n1200 7\n", {}),
        ("Spike times\n7 0.5\n12 4.1\n7 1200\n", {"unit": "ms"}),
        ('id,time_ms\n7,0.5\n12,4.1\n7,"1,200.0"\n', {}),
        ("7;0,5\n12;4,1\n7;1200\n", {"unit": "ms"}),
        ("7 0,5\n12 4,1\n7 1200\n", {"unit": "ms"}),
        ("500,7\n4100,12\n1200000,7\n", {"unit": "us", "time_column": 0}),
        ("Zelle;Zeit (ms)\n7;0,5\n12;4,1\n7;1.200,0\n", {"time_column": "Zeit (ms)", "id_column": 0, "decimal": ","}),
        ("cluster,sample\n7,15\n12,123\n7,36000\n", {"time_column": "sample", "dt": 1 / 30}),
        ('id,time_ns,notes\n7,5e5,5" probe\n12,41e5,\n7,12e8,\n', {"dt": 1e-6}),
        ("id\ttime_ms\n7\t0.5\n12\t4.1\n7\t1200\n".encode("utf-16"), {"encoding": "utf-16"}),
        (NEST + "sender\ttime_ms\n7\t0.500\n12\t4.100\n7\t1200.000\n", {}),
        (NEST + "sender\ttime_step\ttime_offset\n7\t1\t0.500\n12\t5\t0.900\n7\t1200\t0.000\n", {"dt": 1}),
    ],
)
def test_a_table_as_people_save_it(read, either_way, content, options):
    assert read(content, **options) == TABLE


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("# duration (msec): 1000\n500\n4100\n\n", {"unit": "us"}),
        ("Recording 12\n0.5\n4.1\n", {"unit": "ms"}),
        ("Spike times\ntime_s\n0,0005\n0,0041\n", {}),
        ("Time, ms\n0.5\n4.1\n", {}),
        ("time_ms,Remarks\n0.5,late\n4.1,\n", {}),
        ("# unit: ms\n0,5\n4,1\n", {"decimal": ","}),
        ("time_ms,amplitude\n0.5,80\n4.1,75\n", {"id_column": []}),
    ],
)
def test_a_column_of_times(read, either_way, content, options):
    assert read(content, **options) == {0: [0.5, 4.1]}


@pytest.mark.parametrize("label", [7, "a"])
@pytest.mark.parametrize("rows", [3, 19, 20, 600])
def test_no_later_line_is_taken_for_the_header(read, either_way, label, rows):
    first, second = f"{label},1.5\n" * rows, f"{label},2.5\n" * 30
    expected = {label: [1.5] * rows + [2.5] * 30}
    assert read(f"unit,time\n,ms\n{first}{second}") == expected
    assert read(f"unit,time_ms\n{first}unit,time_ms\n{second}") == expected
    with pytest.raises(ValueError, match=f"line {rows + 2}"):
        read(f"unit,time_ms\n{first}unit,time_s\n{second}")


@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize(
    ("delimiter", "time"), [(";", "2.5"), (";", "2,5"), ("\t", "2,5"), (" ", "2,5"), (",", '"2,5"')]
)
def test_a_decimal_mark_may_first_occur_late(read, either_way, rows, delimiter, time):
    def table(*times):
        return f"id{delimiter}time_ms\n" + "".join(f"7{delimiter}{each}\n" for each in [*[1] * rows, *times])

    assert read(table(time)) == {7: [1] * rows + [2.5]}
    with pytest.raises(ValueError, match="decimal mark"):
        read(table(time, '"3.5"' if "," in time else "3,5"))
    with pytest.raises(ValueError, match="thousands"):
        read(table("1.250" if delimiter == ";" else '"1,250"'))


@pytest.mark.parametrize(("delimiter", "usual", "other"), [(";", ",", "."), ("\t", ".", ",")])
def test_times_that_may_be_grouped_are_refused_before_the_other_mark(read, either_way, delimiter, usual, other):
    table = f"id{delimiter}time_ms\n" + f"7{delimiter}1{usual}250\n" * 9
    assert read(table) == {7: [1.25] * 9}
    with pytest.raises(ValueError, match=r"line 11.*decimal mark"):
        read(table + f"7{delimiter}2{other}5\n" * 99)


def test_units_keep_their_names(read, either_way):
    assert read("unit,time_ms\n\xe4,1\na\u0308,2\n") == {"\xe4": [1, 2]}
    assert read("time_ms,unit\n1,b 2\n2,1.10\n3,1.1\n4,b 2\n") == {"1.1": [3], "1.10": [2], "b 2": [1, 4]}
    assert read("a 1\nb 2\n", unit="ms") == {"a": [1], "b": [2]}
    assert read("id,t_ms\n9007199254740993,1\n9007199254740992,2\n") == {2**53: [2], 2**53 + 1: [1]}
    assert read("tetrode,unit,t_ms\n1,2,3\n2,2,4\n", id_column=["tetrode", "unit"]) == {"1/2": [3], "2/2": [4]}
    assert read("id,t_ms\n3,1\n", labels=range(2, 5)) == {2: [], 3: [1], 4: []}
    assert read("id,t_ms\n") == {}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,time\n1,2.5\n", {}, "which unit"),
        ("# duration (msec): 1000\n2.5\n", {}, "which unit"),
        ("Recording time (s): 600\n2.5\n", {}, "which unit"),
        ("id,time (0.1 ms)\n1,25\n", {"unit": "ms"}, "not in s, ms or us.*dt="),
        ("id,Time [min]\n1,25\n", {"unit": "s"}, "not in s, ms or us.*dt="),
        ("# times in ms\n1.5\n# times in s\n2.5\n", {}, "Line 3 changes"),
        ('time_s,unit\n0.5,"a\n0.7,b\n0.9,c\n', {}, "line 2.*quote"),
        ('time_s,unit,notes\n0.5,a,"late\n0.7,b,early"\n0.9,c,\n', {}, "line 2.*quote"),
        ('time_s,unit\n0.5,a\n0.7,"b\n\n', {}, "line 3.*quote"),
        ("id;time_ms\n" + "1;950\n" * 600 + "1;1.250\n", {}, "line 602.*decimal="),
        ("id,time_s\n1,2.5\n", {"unit": "ms"}, "in s, but unit='ms'"),
        ("# times in s\nid,time_ms\n1,2.5\n", {}, "both in ms and in s"),
        ("1\n", {"encoding": "ansi-ish"}, "not known"),
        ("1\n", {"unit": "min"}, "must be one of"),
        ("1,25\n2,5\n", {"unit": "ms"}, "ambiguous.*decimal commas"),
        ("a 1,25\nb 2,5\n", {"unit": "ms"}, "columns or decimals"),
        ("1 2 3.5\n", {"unit": "ms"}, "3 columns"),
        ("id\ttime_us\n1\t950\n1\t1,250\n", {}, "decimals or thousands"),
        ("id;time_us\n1;950\n1;1.250\n", {}, "decimals or thousands"),
        ("time_ms,amplitude\n0.5,80\n", {}, "amplitude.*id_column"),
        ("trial,unit,time_ms\n0,1,2\n", {}, "trial.*unit.*id_column"),
        ("id,spike_time,cue_time\n1,2,3\n", {}, "time_column"),
        ("Recording 12\n1 0.5\n2 1.5\n", {"unit": "ms"}, "Line 1"),
        ("id,time_ms\n1,2.5\n\n1,2.x\n", {}, "line 4.*not a time"),
        ("id,time_ms\n1,2.5\n1,nan\n", {}, "line 3"),
        ("id,time_ms\n1,2.5\n1,1e999\n", {}, "line 3"),
        ("id,time_ms\n1,2.5\n1\n", {}, "line 3.*1 field"),
        ("id,time_ms\n1,2,5\n1,3,5\n", {}, "line 2.*3 field"),
        ("id,time_ms\n1,25\n2,35\n3\n", {}, "line 4"),
        ("id\ttime_ms\n1\t\n2\t\n", {}, "line 2"),
        ("time_ms,amplitude\n12,80\n", {}, "amplitude.*id_column"),
        ("id,time_ms\n1,2.5\n,3.5\n", {}, "line 3.*no id"),
        ("sender time_step time_offset\n1 2 0.5\n", {"time_column": 2, "id_column": 0, "dt": 1}, "only corrects"),
        ("id,time_ms\n1,2.5\nTotal,2.5\n", {}, "line 3.*sums up"),
        ("id,time_s\n,ms\n1,2.5\n", {}, "in s, and the row below in ms"),
        ("time_ms,id\n2.5,1\n#N/A,1\n", {}, "line 3"),
        ("id;time_ms\n1;2,5\n1;3,5\n1;4.5\n", {}, "line 4.*decimal mark"),
        ("1.x\n2.5\n3.5\n", {"unit": "ms"}, "line 1"),
        ("2.5\ntime out\n3.5\n", {"unit": "ms"}, "line 2"),
        ("Dear diary\n", {}, "no spike times"),
        ("", {"unit": "ms"}, "empty"),
        ("1 " * 60_000, {}, "one spike on each line"),
        ("time_ms\n1\n".encode("utf-16"), {}, "encoding='utf-16'"),
        (NEST + "sender\ttime_ms\tV_m\n1\t1.000\t-68.097\n", {}, "not a spike recorder"),
        (NEST + "sender\ttime_step\ttime_offset\n7\t5\t0.000\n", {}, "dt="),
        ("id,t_ms\n3,1\n", {"labels": [1, 2]}, "spikes of 3"),
        ("id,t_ms\n3,5\n", {"stop": 4}, "stop=4"),
        ("id,t_ms\n3,5\n", {"population": "x"}, "does not apply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_or_broken_is_named(read, either_way, content, options, message):
    with pytest.raises(ValueError, match=f"spikes.txt: .*{message}"):
        read(content, **options)


PIECES = ["1", "2.5", "3,5", "a", ",", ";", "\t", " ", '"', "#", "-", "e", "\n", "\n1,2.5\n", "\n7;0,5\n", "\n4 1.5\n"]


@given(
    st.sampled_from(["", "time\n", "id,time\n", "id;time\n", "id time\n", "time\tid\tnotes\n"]),
    st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    st.sampled_from([None, ".", ","]),
)
@settings(max_examples=500)
def test_any_text_gives_one_result_or_one_refusal_either_way(read, header, body, decimal):
    def outcome():
        try:
            return read(header + body, unit="ms", decimal=decimal)
        except ValueError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_reader, "_WORTH_SCANNING_BYTES", 0)
        quick = outcome()
    assert outcome() == quick


def scanned(layout, text):
    """Each line's time and key, and the fields of each key that is a name."""
    chunk = chunks.Chunk(size := len(text.encode()))
    scanner, file, parts, names = Scanner(layout, chunk, size, range(-2, -size, -1)), io.BytesIO(text.encode()), [], {}
    while chunk.read(file):
        parts.append((np.empty(lines := scanner.survey()[0]), np.empty(lines, np.int64)))
        declined, new = scanner.scan(parts[-1][0], np.empty(0), parts[-1][1])
        assert declined == (parts[-1][1] == -1).sum()
        names |= new
    return *map(np.concatenate, zip(*parts, strict=True)), names


@pytest.mark.parametrize("delimiter", [",", ";", "\t", None])
@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize(
    ("columns", "time", "ids"), [(1, 0, []), (2, 1, [0]), (2, 0, [1]), (3, 0, [1]), (3, 1, [2, 0])]
)
def test_a_line_that_the_scanner_takes_is_read_as_python_would(delimiter, decimal, columns, time, ids):
    random, layout = Random(0), Layout(delimiter, columns, time, ids, 1, [], "ms", decimal)
    pieces = [*"0123456789" * 2, *' \t"#%/.,;eE+-a\xa0é\0\x1c', "", "12.5", "3,25", "1e-3", "//"]

    def field():
        return random.choice(["{}", "{}", '"{}"', " {} "]).format(
            "".join(random.choices(pieces, k=random.randrange(3)))
        )

    lines = [
        (delimiter or " ").join(field() for _ in range(columns + random.randint(-1, 1))) + "\n" for _ in range(4000)
    ]
    times, keys, spellings = scanned(layout, "".join(lines))
    rows = text_reader._Rows(layout, Options())
    assert (keys != -1).sum() > 30
    for line, value, key in zip(lines, times.tolist(), keys.tolist(), strict=True):
        parts = [str(key)] if key >= 0 else spellings[key] if key < -1 else [""]
        if not any(map(text_reader._fault_of_id, parts)):
            expected, _, own = rows._spike(Line(1, line))
            assert (value, rows._label("/".join(parts))) == (expected, rows._label(rows._names[own]) if ids else 0)


def test_the_scanner_rounds_long_numbers_as_python_does():
    values = (10 ** np.random.default_rng(0).uniform(-9, 25, 20_000)).tolist()
    with localcontext(prec=60):
        ties = [(Decimal(each) + Decimal(math.nextafter(each, 0))) / 2 for each in values]
    texts = [form.format(each) for form in ("{}", "{:.18e}", "-{:.25f}", "{:.4f}") for each in values]
    texts += [f"{each:.{digits}e}" for digits in (17, 19, 24, 59) for each in ties]
    times, keys, _ = scanned(Layout(None, 1, 0, [], 1, []), "\n".join(texts))
    may_tie = np.tile(np.array(values) > 2**53, 4)  # whole numbers may lie just between two floats
    assert (keys[: 4 * len(values)][~may_tie] == 0).mean() > 0.99
    np.testing.assert_array_equal(times[keys == 0], np.array(list(map(float, texts)))[keys == 0])


def saved_table(random):
    """Its text and `read_spikes`'s options, and each label's times as Python reads them."""
    delimiter = random.choice([",", ";", "\t", " ", "   ", ", "])
    mark = random.choice(".," if delimiter in ";\t" else ".")
    names = random.choice([["0", "7", "12", "123456789012"], ["3", "a", "Zelle_ä", "tt1/u2", "a_name_of_16_char"]])
    if delimiter.strip() or delimiter == "\t":
        names = names + random.choice([[], ["unit 4", "50%"]])
    columns = random.sample(["unit", "time_ms", "note"], 3) if random.random() < 0.3 else ["unit", "time_ms"]
    quoted, forms = (
        random.choice([[], [], ["unit"], columns]),
        ["{}", "{:.3f}", "{:.18e}", "{:.0f}", "{:+.6E}", "{:.20f}"],
    )
    forms, ending = (
        random.sample(forms, random.randint(1, 2)),
        random.choice(["\n", "\r\n", "\r", " \n", delimiter + "\n"]),
    )
    lines, expected = [header := delimiter.join(columns)], {}
    for _ in range(random.randrange(1, 120)):
        time = random.choice(forms).format(random.choice([1, 1, -1]) * 10 ** random.uniform(-7, 8))
        row = {
            "unit": random.choice(names),
            "time_ms": time.replace(".", mark),
            "note": random.choice(["ok", "é", "1"]),
        }
        expected.setdefault(row["unit"], []).append(float(time))
        lines.append(delimiter.join(f'"{row[each]}"' if each in quoted else row[each] for each in columns))
        lines += random.choice([[]] * 30 + [[""], ["# a pause"], [header], [delimiter]])
    text = random.choice(["", "\ufeff", "Session 3\n\n"]) + ending.join(lines) + random.choice(["", ending])
    return text, {"decimal": mark}, {name: sorted(times) for name, times in expected.items()}


@pytest.mark.parametrize(("chunk", "cores"), [(2**19, 1), (200, 1), (200, 3)])
def test_tables_as_people_save_them_give_exact_times(read, either_way, monkeypatch, chunk, cores):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", chunk)
    monkeypatch.setattr(text_reader, "_BYTES_PER_SCANNER", chunk)
    monkeypatch.setattr(text_reader.machine, "usable_cores", lambda: cores)
    for seed in range(150):
        text, options, expected = saved_table(Random(seed))
        assert {str(label): times for label, times in read(text, **options).items()} == expected, seed


def test_a_scanner_without_room_for_more_names_leaves_them_to_python(read, either_way, monkeypatch):
    monkeypatch.setattr("fastnn.readers.scanner._MOST_SPELLED_WORDS", 4 - LONGEST_LINE)
    assert read("unit,time_ms\n" + "".join(f"n{k % 40},{k}\n" for k in range(80))) == {
        f"n{k}": [k, k + 40] for k in range(40)
    }


def test_a_long_file_is_read_in_chunks(read, either_way, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 100)
    content = "id,time_ms\n" + "".join(f"{k % 3},{k}.5\n" for k in range(300))
    assert read(content + "x,1\n") == {"x": [1]} | {str(k): list(np.arange(k + 0.5, 300, 3)) for k in range(3)}
    assert read(content.replace("\n1,", "\nb,")).keys() == {"0", "2", "b"}
    assert read("time_ms,note\n" + f"1,{'long ' * 9}\n" * 9 + "2\n" * 900) == {0: [1] * 9 + [2] * 900}
    with pytest.raises(ValueError, match="line 302"):
        read(content + "1,x\n")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("chunk", range(40, 48))
def test_threads_count_lines_and_name_the_first_fault(read, either_way, monkeypatch, ending, chunk):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", chunk)
    monkeypatch.setattr(text_reader, "_BYTES_PER_SCANNER", chunk)
    monkeypatch.setattr(text_reader.machine, "usable_cores", lambda: 3)
    with pytest.raises(ValueError, match="line 202,"):
        read(ending.join(["id,time_ms", *["1,2.5", ""] * 100, *["1,x"] * 100]))


def test_bytes_that_are_not_text_are_refused_late_in_an_ignored_column(read, either_way, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 100)
    with pytest.raises(ValueError, match="neither HDF5 nor text"):
        read(b"id,time_ms,note\n" + b"1,2.5,a\n" * 50 + b"1,2.5,\xe4\n")


@pytest.mark.parametrize("start", ["", "a"])
def test_a_line_longer_than_a_chunk_is_named_wherever_it_is_cut(read, either_way, start):
    with pytest.raises(ValueError, match="Line 3 is longer"):
        read(f"id,time_ms\n1,2.5\n{start}{'ä' * 2**19},3\n")


def test_no_layout_is_guessed_from_a_preamble_alone(read, either_way):
    with pytest.raises(ValueError, match="first 500 kB"):
        read(f"# {'long ' * 999}\n" * 110 + "7,5\n", unit="ms")


def test_comments_are_not_tried_as_rows_of_each_other(read, monkeypatch):
    tried, fits = [], _Header.fits
    monkeypatch.setattr(_Header, "fits", lambda header, line: tried.append(line) or fits(header, line))
    assert read("# time\n" * 200 + "1.5\n", unit="ms") == {0: [1.5]}
    assert {line.text for line in tried} == {"1.5\n"}


@pytest.mark.parametrize("rows", [1, 19, 20, 21])
@pytest.mark.parametrize("gap", ["\t", "\t\t", " "])
def test_the_rows_choose_between_tabs_and_any_blanks(read, rows, gap):
    assert read("id\ttime_ms\n" + f"7{gap}0.5\n" * rows + "7\t1.5\n") == {7: [0.5] * rows + [1.5]}


def test_names_that_would_fill_the_memory_are_refused(read, either_way, monkeypatch):
    monkeypatch.setattr(text_reader.machine, "free_memory", lambda: 10**7)
    with pytest.raises(MemoryError, match=r"1,001 names.*longest name"):
        read(f"id,time_ms\n{'x' * 9000},1\n" + "".join(f"n{k},2\n" for k in range(1000)))


def test_a_growing_file_is_not_taken_up_again_within_a_line(read, either_way, monkeypatch, tmp_path):
    filled = text_reader._Rows._filled

    def filled_while_it_grows(*arguments):
        monkeypatch.setattr(text_reader._Rows, "_filled", filled)
        with (tmp_path / "spikes.txt").open("a") as file:
            file.write("00\n")
        return filled(*arguments)

    monkeypatch.setattr(text_reader._Rows, "_filled", filled_while_it_grows)
    assert read("time_ms\n1.500\n2.5") == {0: [1.5, 2.5]}


def test_a_mark_of_byte_order_is_dropped_whatever_the_name_of_the_encoding(read, either_way):
    for encoding in ("utf8", "UTF-8-sig", "utf-16-le"):
        assert read("\ufeff0.5\n".encode(encoding.removesuffix("-sig")), unit="ms", encoding=encoding) == {0: [0.5]}


def test_whole_ids_are_one_train_however_they_are_written(read, either_way):
    ids = ["7", "07", "+7", "7.0", "0.7e1", "0" * 30 + "7", "7.000000000000000000e+00"]
    assert read("id,t_ms\n" + "".join(f"{each},1\n" for each in ids) + "-7,2\n") == {7: [1] * len(ids), -7: [2]}


def test_only_plain_rows_throughout_cut_the_look_at_a_file_short(read, either_way):
    assert read("1,250.5\n" * 9, unit="ms") == {1: [250.5] * 9}
    assert read("1.0 2.0\n" * 9 + "1.0 2.5\n", unit="ms") == {1: [2] * 9 + [2.5]}
    with pytest.raises(ValueError, match="ambiguous"):
        read("1 2.5\n" * 9 + "1.5 2\n", unit="ms")


def test_several_files_are_merged(tmp_path):
    contents = {"a": "id,t_ms\n7,0.5\n12,4.1", "b": "id,t_ms\n7,1200", "c": "id,t_ms", "d": "t_ms\n1", "e": "t_ms\n2"}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    assert by_label(fnn.read_spikes([tmp_path / name for name in "abc"])) == TABLE
    assert by_label(fnn.read_spikes([tmp_path / name for name in "de"])) == {"d": [1], "e": [2]}
