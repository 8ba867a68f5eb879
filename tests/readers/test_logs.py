import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SCENARIOS, drawn, planned, refusal

import netemu

SENSORS = ["007", "7", "NA"]
TIMES = pd.date_range("2024-03-12 22:00", periods=5, freq="h")
LOG = pd.DataFrame(
    [
        (time, sensor, 1000.25 * k + n - 2.5)
        for k, time in enumerate(TIMES)
        for n, sensor in enumerate(SENSORS)
        if (k, n) != (2, 0)
    ],
    columns=["time", "sensor", "value"],
)
CLEAN = LOG.to_csv(index=False)
VALUES = LOG.pivot(index="time", columns="sensor", values="value")[SENSORS].to_numpy()


def scenario(path, **more):
    if isinstance(path, str) and "\n" in path:
        Path("log.csv").write_bytes(path.encode())
        path = "log.csv"
    signals = {
        "kind": "recorded",
        "path": path,
        "regressors": [{"column": "value", "lag": 1}],
        "output": "value",
        **more,
    }
    return {"network": {"kind": "edges", "edges": [SENSORS[:2], SENSORS[1:]]}, "signals": signals, "algorithms": ["sg"]}


def assert_clean(path, **more):
    """Lags go by the clock, so the row that is missing takes the next sample with it."""
    samples, _ = drawn(scenario(path, **more))
    before = np.vstack([np.full(3, np.nan), VALUES[:-1]])
    taken = ~np.isnan(VALUES + before)
    np.testing.assert_array_equal(samples.taken, taken)
    np.testing.assert_array_equal(samples.phi[:, :, 0, 0], np.where(taken, before, 0))
    np.testing.assert_array_equal(samples.y[:, :, 0, 0], np.where(taken, VALUES, 0))


def dated(form):
    return LOG.to_csv(index=False, date_format=form)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        LOG.to_csv(index=False, sep=";", decimal=","),
        LOG.to_csv(index=False, decimal=","),
        LOG.to_csv(index=False, sep="\t"),
        LOG.to_csv(),
        LOG.sample(frac=1, random_state=1)[["value", "sensor", "time"]].to_csv(index=False),
        LOG.assign(value=LOG["value"].map("{:,}".format)).to_csv(index=False),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("time,sensor,value", " Time, SENSOR ,Value "),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", " , "),
        dated("%d/%m/%Y %H:%M").replace(" 00:00", ""),
        dated("%m/%d/%Y %I:%M%p").replace("PM", "pm").replace("AM", "am"),
        dated("%Y-%m-%d %H-%M"),
        dated("%Y-%m-%d %H:%M UTC+01:00").replace("02:00 UTC+01", "03:00 UTC+02"),
        LOG.to_csv(index=False, sep=" ", decimal=",", date_format="%Y-%m-%dT%H:%M"),
        CLEAN.replace(",-", ",\u2212"),
        "Readings, by sensor and time\n\n" + CLEAN,
        CLEAN + "2024-03-13 00:00:00,007,n/a\n",
        *map(
            dated,
            ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M+02:00", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"],
        ),
        *map(dated, ["%Y/%m/%d %H:%M", "%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%Y%m%d%H%M%S"]),
        LOG.assign(time=(LOG["time"] - TIMES[0]) // pd.Timedelta("1h") + 17).to_csv(index=False),
    ],
)
def test_logs_as_people_save_them(text):
    assert_clean(text)


def test_every_layout_and_format():
    Path("log.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    LOG.to_parquet("log.parquet")
    wide = LOG.pivot(index="time", columns="sensor", values="value")
    for sensor, rows in LOG.groupby("sensor"):
        rows.drop(columns="sensor").to_csv(f"from-{sensor}.csv", index=False)
    for path in (
        "log.csv.gz",
        "log.parquet",
        "from-{sensor}.csv",
        LOG,
        LOG.set_index("time"),
        {k: v.to_numpy() for k, v in LOG.items()},
    ):
        assert_clean(path)
    assert_clean(wide.to_csv(sep=";"), layout="wide")
    assert_clean(wide, layout="wide")
    clock = LOG["time"].dt
    assert_clean(LOG.assign(day=clock.date, time=clock.time).to_csv(index=False), time=["day", "time"])
    parts = {"y": clock.year, "m": clock.month, "d": clock.day, "h": clock.hour}
    assert_clean(LOG.assign(**parts).to_csv(index=False), time=list(parts))
    seconds = LOG["time"].astype("datetime64[s]").astype(int)
    assert_clean(LOG.assign(time=seconds + np.arange(len(LOG))).to_csv(index=False), time_format="unix", interval="1h")
    assert_clean(CLEAN + "2024-03-13 00:00:00,007,-999.0\n", missing=[-999])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-1.5", "oops"), "log.csv, line 3, column 'value': 'oops' is not a number"),
        (CLEAN.replace("-1.5", "inf"), "line 3, column 'value'"),
        (CLEAN.replace("-1.5", "-1,5"), "line 3: this row has more cells than the header"),
        (
            CLEAN.replace("-1.5", '"-1,5"'),
            "line 3, column 'value': '-1,5' is not a number in this file, whose decimal mark is '.'",
        ),
        ("time;sensor;value\n1;7;1,234\n2;7;5\n", "'1,234' may be a decimal mark or a thousands separator"),
        ("time;sensor;value\n1;7;1.234\n2;7;5\n", "'1.234' may be a decimal mark or a thousands separator"),
        ('time,sensor,value,note\n0,7,1,"a\n1,7,2,b\n2,7,3,"c\n', "line 2: a quote opens here"),
        ("time,sensor,other,value\n0,7,1,2\n1,7,3\n", "line 3: this row has fewer cells than the header's 4"),
        (CLEAN.replace("-1.5", "\uff11"), "is not a number"),
        (CLEAN + "01/02/2024 00:00:00,7,1\n", "line 16, column 'time'"),
        ("time,sensor,value\n23:59,7,1\n00:00,7,2\n", "seem to pass midnight"),
        (CLEAN.replace("value", "valeu"), "has no column 'value'; did you mean 'valeu'?"),
        (CLEAN.replace(",NA,", ",N/A,"), "line 4: the network has no sensor 'N/A'"),
        (CLEAN + CLEAN.splitlines()[2], "line 16: sensor '7' has a reading for this step already (log.csv, line 3)"),
        (CLEAN + "soon,7,1\n", "line 16, column 'time': 'soon' is not a time"),
        (CLEAN + ",7,1\n", "line 16, column 'time'"),
        (CLEAN + "1970-01-01 00:00:00,7,1\n", "line 16 (1970-01-01 00:00:00): this row is far in time"),
        (CLEAN + "2024-03-13 03:07:00,7,1\n", "interval: is required"),
        (CLEAN + "2024-03-13 03:00:00+01:00,7,1\n", "some times have a time zone and some have none"),
        ("time,sensor,value\n01/02/2024,7,1\n02/02/2024,7,2\n", "can be read two ways; state time_format"),
        ("time,sensor,value\n01/02/24,7,1\n02/02/24,7,2\n", "state time_format"),
        ("time,sensor,value\n1700000000,7,1\n1700000060,7,2\n1700000120,7,2\n", "no two times are closer than 60"),
    ],
)
def test_logs_that_are_wrong_or_ambiguous(text, message):
    assert message in refusal(scenario(text))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time_format": "%Y-%m-%d %H:%m:%S"}, "time_format: is not a format"),
        ({"time_format": "%Y-%m-%d %H:%M %p"}, "the hour must be %I"),
        *(({"interval": wrong}, "a length with a unit") for wrong in ("1M", "1,5h", "1 30min", "NaN")),
    ],
)
def test_stated_clocks_that_are_wrong(keys, message):
    assert message in refusal(scenario(CLEAN, **keys))


def hourly(start, hours):
    return pd.date_range(start, periods=hours, freq="h").astype(str).tolist()


def timed(times):
    return "time,sensor,value\n" + "".join(f"{time},7,{row}\n" for row, time in enumerate(times))


MONTH, COUNTER = hourly("2024-01-01", 720), list(range(720))


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("times", "strays"),
    [
        (MONTH, ["1970-01-01 00:00:00"]),
        (MONTH, ["2099-01-01 00:00:17"]),
        (MONTH, ["2023-01-15 00:00:00"]),
        (MONTH, ["2024-03-15 00:00:00"]),
        (MONTH, ["1970-01-01 00:00:00", "2099-01-01 00:00:00", "2025-01-09 00:00:00", "2000-01-01 00:00:00"]),
        (MONTH, hourly("1970-01-01", 30)),
        (MONTH + hourly("2024-06-01", 720), ["2025-06-02 00:00:00"]),
        (COUNTER, [65535]),
        (COUNTER, [-9999, 4294967295]),
    ],
    ids=lambda times: str(times[0]),
)
def test_stray_times_are_refused_with_their_lines(times, strays, stated):
    keys = {"interval": 1 if times is COUNTER else "1h"} if stated else {}
    message = refusal(scenario(timed([*times[:100], *strays, *times[100:]]), **keys))
    assert re.findall(r"log.csv, line (\d+)", message) == [str(102 + n) for n in range(len(strays))][:5]
    assert f"the others, which run from {times[0]} to {times[-1]}" in message


def test_a_stray_is_placed_in_its_own_file_and_once_in_a_wide_row():
    Path("7.csv").write_text(timed(MONTH))
    Path("007.csv").write_text(timed([*MONTH[:3], "1970-01-01 00:00:00"]))
    assert "007.csv, line 5 (1970" in refusal(scenario("{sensor}.csv"))
    wide = "time,7,007\n" + "".join(f"{time},1,2\n" for time in [*COUNTER, 99999])
    assert refusal(scenario(wide, layout="wide")).count("line") == 1


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (MONTH + hourly("2024-07-01", 720), 182 * 24 + 720),
        (MONTH + hourly("2024-05-01", 24), 121 * 24 + 24),
        (hourly("2023-10-01", 48) + MONTH, 92 * 24 + 720),
        ([*COUNTER, 850], 851),
        ([0, 1, 2, 50], 51),
        ([*range(300), *range(5_000_000, 5_000_300)], 5_000_300),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_logs_with_real_gaps_are_taken(times, steps):
    assert planned(scenario(timed(times))).steps == steps


def test_a_station_may_start_late_and_clocks_may_jitter():
    late = "".join(f"{time},007,1\n" for time in MONTH[-2:])
    assert planned(scenario(timed(MONTH) + late)).steps == 720
    bursts = [3600 * hour + second for hour in range(3) for second in range(10)] + [3 * 3600]
    assert planned(scenario(timed(bursts), interval=3600, repeated="mean")).steps == 4


def test_an_interval_that_is_far_too_short_is_refused():
    assert "state a longer interval" in refusal(scenario(timed(MONTH), interval="1s"))


def test_decimal_marks_do_not_leak_between_columns_and_hold_for_missing_values():
    assert "'21.375' may be a decimal" in refusal(scenario("time;sensor;x;value\n0;7;21.375;1,5\n", regressors=["x"]))
    assert_clean(
        LOG.to_csv(index=False, sep=";", decimal=",") + "2024-03-13 00:00:00;007;-999,00\n", missing=["-999,0"]
    )
    more = pd.concat([LOG, pd.DataFrame([(TIMES[2], "007", -999.9)], columns=LOG.columns)])
    assert_clean(more.astype({"value": "float32"}).set_index("time", drop=False), missing=[-999.9])


def test_a_log_that_is_not_utf8_says_so():
    Path("log.csv").write_bytes((CLEAN + "2024-03-13 00:00:00,Küche,1\n").encode("cp1252"))
    assert "is not UTF-8 text" in refusal(scenario("log.csv"))


def test_every_reading_is_accounted_for():
    extra = ["2024-03-12 23:00:00,7,1", "2024-03-13 00:00:00,007,", "2024-03-13 00:00:00,stray,1"]
    text = CLEAN + "\n".join(extra)
    log = netemu.check({**scenario(text, repeated="drop", unknown_sensors="drop"), "steps": 4})["log"]
    assert sum(log["total"].values()) == len(LOG) + 3
    assert {sensor: {why: n for why, n in counts.items() if n} for sensor, counts in log["sensors"].items()} == {
        "007": {"kept": 1, "missing value": 1, "missing lag": 2, "after the last step": 1},
        "7": {"kept": 1, "repeated time": 2, "missing lag": 2, "after the last step": 1},
        "NA": {"kept": 3, "missing lag": 1, "after the last step": 1},
        "stray": {"unknown sensor": 1},
    }


def test_repeats_are_averaged_whatever_their_order():
    rows = [f"{k},7,{value}\n" for k in (0, 1) for value in (0.1, 1e8, 0.7, "", -1e8)]
    means = {
        drawn(
            scenario("time,sensor,value\n" + "".join(np.random.default_rng(seed).permutation(rows)), repeated="mean")
        )[0]
        .y[1, 1]
        .item()
        for seed in range(6)
    }
    assert len(means) == 1
    assert means.pop() == pytest.approx(0.2)


def test_terms_and_their_scales():
    terms = [
        {"constant": 2, "power": 3},
        {"attribute": "x", "offset": 1, "scale": 100},
        {"column": "temperature", "offset": -20, "power": 2},
    ]
    changes = {"signals.regressors": terms}
    phi = drawn(SCENARIOS / "recorded.yaml", **changes)[0].phi[
        0, planned(SCENARIOS / "recorded.yaml").graph.sensor("007"), :, 0
    ]
    first = pd.read_csv(SCENARIOS / "synthetic-log.csv", na_values="ERR").query("sensor == '007'").iloc[0]
    np.testing.assert_allclose(phi, [8, 1400, (first["temperature"] - 20) ** 2])
    assert any(
        "will stall a gradient method" in note
        for note in netemu.check(SCENARIOS / "recorded.yaml", overrides=changes)["notes"]
    )
    assert not any("stall" in note for note in netemu.check(SCENARIOS / "recorded.yaml")["notes"])
