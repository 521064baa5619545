"""Usage: chart.py BENCHMARK.json... > throughput.svg"""

import json
import statistics
import sys

OURS, OTHERS = "#2f7fb8", "#8a94a3"
GROUPS = {
    "An empty job: /bin/true": [
        ("vfork and exec, no sandbox", None, OTHERS),
        ("Ringfence, full sandbox", "default/bare", OURS),
        ("xargs, no sandbox", "xargs/bare", OTHERS),
        ("GNU parallel, no sandbox", "parallel/bare", OTHERS),
        ("xargs with bubblewrap", "bwrap/bare", OTHERS),
    ],
    "A build action: cp, with 30 inputs of its own and an output": [
        ("vfork and exec, no sandbox", None, OTHERS),
        ("Ringfence, with four limits", "action/bare", OURS),
        ("xargs with bubblewrap", "action_in_bwrap/bare", OTHERS),
    ],
}


def draw(runs: list[dict[str, float]]) -> str:
    parts = [
        '<text x="12" y="24" font-weight="bold">'
        "Jobs a second, 4 at once, as a share of a bare spawn</text>"
    ]
    top = 36
    for title, bars in GROUPS.items():
        parts.append(f'<text x="12" y="{top + 20}" font-style="italic">{title}</text>')
        top += 32
        for label, key, colour in bars:
            share = statistics.median(run[key] for run in runs if key in run) if key else 1.0
            parts += [
                f'<text x="210" y="{top + 17}" text-anchor="end">{label}</text>',
                f'<rect x="220" y="{top}" width="{360 * share:.0f}" height="24" fill="{colour}"/>',
                f'<text x="{228 + 360 * share:.0f}" y="{top + 17}">{share:.2f}</text>',
            ]
            top += 32
    size = f'width="640" height="{top + 4}"'
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}'
        ' font-family="sans-serif" font-size="14" fill="#1c2330">',
        f'<rect {size} fill="#fff"/>',
    ]
    return "\n".join([*frame, *parts, "</svg>"])


def runs_in(path: str) -> list[dict[str, float]]:
    with open(path) as file:
        return list(json.load(file)["benchmarks"])


if __name__ == "__main__":
    print(draw([run for path in sys.argv[1:] for run in runs_in(path)]))
