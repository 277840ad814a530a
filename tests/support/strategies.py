"""Facts from few enough values that ties, versions and conflicts are common."""

from datetime import date

from hypothesis import strategies as st

from tests.support.facts import at, ecg, score, tsh, update

hours = st.sampled_from([-800, -73, -72, -10, 0, 10, 72, 100, 700])
moments = hours.map(at)
births = st.sampled_from([None] * 12 + [date(1960, 1, 1)] * 6 + [date(1961, 1, 1)])
ecgs = st.builds(
    ecg,
    hours,
    st.builds(score, st.sampled_from([0.1, 0.9]), st.sampled_from(["ht", "pd"])),
    birth_date=births,
    arrived_at=moments,
)
results = st.builds(
    tsh,
    st.sampled_from([0.01, 0.5, 2, "<0.1", "<1", ">100"]),
    hours,
    st.sampled_from(["tsh", "tsh", "ft4"]),
    status=st.sampled_from(["preliminary", "final", "corrected", "cancelled"]),
    result_id=st.sampled_from([None, "a", "b"]),
    reported_at=st.none() | moments,
    arrived_at=moments,
    birth_date=births,
)
updates = st.builds(update, birth_date=births, arrived_at=moments)
facts = st.one_of(ecgs, results, updates)
