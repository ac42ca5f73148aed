import math
from collections import Counter

from e2e.conftest import on_disk  # noqa: F401


def pytest_generate_tests(metafunc):
    # A module whose cases each cover more runs fewer of them.
    count = metafunc.config.getoption("--cases") / getattr(metafunc.module, "CASE_WEIGHT", 1)
    metafunc.parametrize("case", range(math.ceil(count)))


def pytest_terminal_summary(terminalreporter):
    totals = Counter()
    for report in terminalreporter.getreports("passed"):
        totals.update(dict(report.user_properties))
    for outcome, count in sorted(totals.items()):
        terminalreporter.write_line(f"{outcome}: {count}")
