from collections import Counter

from e2e.conftest import on_disk  # noqa: F401


def pytest_generate_tests(metafunc):
    metafunc.parametrize("case", range(metafunc.config.getoption("--cases")))


def pytest_terminal_summary(terminalreporter):
    totals = Counter()
    for report in terminalreporter.getreports("passed"):
        totals.update(dict(report.user_properties))
    for outcome, count in sorted(totals.items()):
        terminalreporter.write_line(f"{outcome}: {count}")
