"""Times to event in the sample sheet: codings, dates, pairing and invalid values."""

import datetime

import numpy as np
import polars as pl
import pytest

from cnvstat.data.event_pairing import expand_survival_options, infer_survival_columns
from cnvstat.data.survival import SurvivalColumns, parse_survival_trait
from cnvstat.errors import InputError

TIMES = [5, 8.5, 2, 11, 7, 3]
EVENTS = [1, 0, 0, 1, 1, 0]


def make_sheet(**columns):
    return pl.DataFrame({"sample": list("abcdef"), **columns}, strict=False).cast(pl.String)


def parse_sheet(values=(), **columns):
    sheet = make_sheet(**{"time": TIMES, "status": EVENTS} | columns)
    entry = "entry" if "entry" in columns else None
    return parse_survival_trait(sheet, "time", SurvivalColumns("status", values, entry))


@pytest.mark.parametrize(
    "coding",
    [
        ("0", "1"),
        ("0.0", "1.0"),
        ("1", "2"),
        ("LIVING", "DECEASED"),
        ("0:LIVING", "1:DECEASED"),
        ("Alive", "dead"),
        ("FALSE", "TRUE"),
        ("DiseaseFree", "Recurred/Progressed"),
    ],
)
def test_usual_codings_are_read(coding):
    assert parse_sheet(status=[coding[k] for k in EVENTS]).has_event.tolist() == EVENTS


def test_named_value_censors_competing_events():
    trait = parse_sheet(("Relapse",), status=["relapse", "death", "none", "RELAPSE", None, "death"])
    assert trait.has_event.tolist() == [1, 0, 0, 1, 0, 0]
    assert trait.describe_samples() == "2 events and 3 censored samples"


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y", "%FT%T"],
)
def test_dates_become_days_since_entry(date_format):
    start, days = datetime.datetime(2010, 3, 4), [20, 400, 0, 31, 1000, 5]
    exits = [(start + datetime.timedelta(count)).strftime(date_format) for count in days]
    trait = parse_sheet(time=exits, entry=[start.strftime(date_format)] * 6)
    assert trait.values.tolist() == days
    assert trait.entry is None


def test_sample_without_time_at_risk_is_excluded_with_a_note(caplog):
    caplog.set_level("INFO")
    assert parse_sheet(entry=[5, 1, 1, 1, None, 0]).is_observed.tolist() == [0, 1, 1, 1, 0, 1]
    assert "time equals entry in 1 sample" in caplog.text


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"time": [5, 8, -2, 1, 7, 3]},
            "'time' has a negative time in 1 row.*sample c has time = -2",
        ),
        ({"time": [5, ">8", 2, 1, 7, 3]}, "'time' has a value that is not a number.*sample b"),
        ({"entry": [1, 1, 1, 12, 1, 1]}, "'entry' has an entry after the exit.*sample d"),
        (
            {"status": [0, 1, 1, 0, "lost", 1]},
            "'status' has values that.*sample e has status = lost",
        ),
        ({"status": [0, 1, 2, 0, 1, 1]}, "status=VALUE.*sample c has status = 2"),
        ({"time": ["2020-01-05"] * 6}, "Only 'time' contains dates"),
        ({"time": ["05/01/2020"] * 6, "entry": ["02/01/2019"] * 6}, "could be day/month/year"),
        ({"time": ["25/01/20"] * 6, "entry": ["22/01/19"] * 6}, "four-digit year"),
    ],
)
def test_invalid_value_is_located(columns, message):
    with pytest.raises(InputError, match=message):
        parse_sheet(**columns)


def test_trait_without_events_is_rejected():
    with pytest.raises(InputError, match="'status' has no event"):
        parse_sheet(status=[0] * 6).require_variation()


def test_censoring_flag_requires_the_event_value():
    sheet = make_sheet(time=TIMES, CNSR=EVENTS)
    with pytest.raises(InputError, match="may mark the samples without an event"):
        parse_survival_trait(sheet, "time", SurvivalColumns("CNSR"))
    trait = parse_survival_trait(sheet, "time", SurvivalColumns("CNSR", ("0",)))
    assert np.array_equal(~trait.has_event, EVENTS)


@pytest.mark.parametrize(
    ("trait", "flags", "expected"),
    [
        ("time", ["status", "sex"], "status"),
        ("OS_MONTHS", ["DFS_STATUS", "OS_STATUS"], "OS_STATUS"),
        ("OverallSurvival(mos)", ["VITALSTATUS", "ProgressionFreeStatus"], "VITALSTATUS"),
        ("ProgressionFreeSurvival (mos)#", ["VITALSTATUS", "PFS"], "PFS"),
        ("OS.time", ["OS", "PFI"], "OS"),
        ("onset_1", ["onset_1_event", "onset_11_event"], "onset_1_event"),
        ("time_I21", ["event_I2", "event_I21"], "event_I21"),
        ("follow_up_years", ["dead"], "dead"),
        ("AgeAtDiagnosis (yrs)", ["VITALSTATUS"], None),
        ("smoking_years", ["smoking_status"], None),
        ("reaction_time", ["status"], None),
        ("bmi", ["event"], None),
        ("age", ["event"], None),
        ("time", ["sex"], None),
    ],
)
def test_follow_up_time_is_paired_with_its_event(trait, flags, expected):
    columns = infer_survival_columns(
        make_sheet(**{trait: TIMES}, **dict.fromkeys(flags, EVENTS)), trait
    )
    assert (columns and columns.event) == expected


@pytest.mark.parametrize(
    ("trait", "flags"),
    [
        ("time", ["event", "dead_event", "is_event"]),
        ("PFS_months", ["vital_status"]),
        ("age_at_diagnosis", ["event"]),
        ("cad_age", ["cad"]),
    ],
)
def test_ambiguous_pairing_names_the_option(trait, flags):
    sheet = make_sheet(**{trait: TIMES}, **dict.fromkeys(flags, EVENTS))
    with pytest.raises(InputError, match="seems to be a follow-up time") as error:
        infer_survival_columns(sheet, trait)
    assert "--event none" in error.value.message


@pytest.mark.parametrize("event", ["e_*=2,3", "e_x,e_y=2,3"])
def test_listed_columns_are_expanded_for_each_trait(event):
    pairs = expand_survival_options(make_sheet(), ["t_x", "t_y"], ["T_*"], event, "{trait}_start")
    assert pairs == {f"t_{k}": SurvivalColumns(f"e_{k}", ("2", "3"), f"t_{k}_start") for k in "xy"}
