from majordomus.benchmarks.rendering import render_run
from majordomus.benchmarks.reports import Failure

from .figures import measured, run_of


def test_the_matrix_shows_each_transports_overhead_over_direct():
    run = run_of(
        measured(0.5),
        measured(1.25, transport="http"),
        measured(120.5, transport="cli"),
        measured(20, "shop.list", cached=True),
        measured(19, "shop.list", "http", cached=True),
        failures=[Failure("shop.list", "cli", "tea", "unavailable", "the shop is shut")],
    )
    assert render_run(run).split("\n\n")[1:3] == [
        "p50 in ms (and the overhead over direct)\n"
        "capability [case]  direct           http         cli\n"
        "shop.find [tea]     0.500  1.25 (+0.750)  120 (+120)\n"
        "shop.list [tea] *    20.0   19.0 (-1.00)      FAILED\n"
        "* It declares a cache: a process that lasts answers the samples from that.",
        "FAILED: shop.list [tea] on cli: unavailable: the shop is shut",
    ]


def test_a_percentile_without_support_is_a_dash():
    row = render_run(run_of(measured(2))).splitlines()[2]
    assert " ".join(row.split()) == "shop.find [tea] direct 5 2.00 2.00 2.00 - - - 2.00 2.00 0.000"
