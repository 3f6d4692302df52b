"""The peers' flags: those that `--tune` tries on each workload, and the best that were found."""

import json

CACHE_AWARE = "--policy cache_aware"
# Near capacity, smg's overload protection sends calls away from their prefixes until it collapses.
UNPROTECTED = "--disable-worker-overload-protection"
# Without this booking, smg knows nothing of what it has sent since its last poll.
SMG_BOOKED = f"{CACHE_AWARE} {UNPROTECTED} --selection-accounting-ttl-ms 1000"
SMG_HASHED = f"--policy prefix_hash {UNPROTECTED}"


def programs(**more: object) -> str:
    """vllm-router's program scheduling, which must be told the size of a cache."""
    config = {
        "program_scheduling_enable_key": "auto",
        "global_queue": True,
        "token_capacity_per_dp_rank": "CACHE_TOKENS",
        **more,
    }
    text = json.dumps(config, separators=(",", ":")).replace('"CACHE_TOKENS"', "CACHE_TOKENS")
    flags = "--policy consistent_hash --enable-program-scheduling"
    return f"{flags} --program-scheduling-config-json {text}"


QUICK_PROGRAMS = programs(
    metrics_interval_seconds=0.25, max_acting_ttl_seconds=3, decode_buffer_tokens=64
)
QUICK_TICKS = "scheduler_interval_seconds=0.5"
ROOMY = f"{QUICK_TICKS} pause_target=0.9 resume_hysteresis=0.03"
AFFINITY = "--router-session-affinity-ttl-secs 1800 --router-session-affinity-mode soft"
FOR_AGENTS = {
    "smg": [
        SMG_BOOKED,
        f"{SMG_BOOKED} --balance-rel-threshold 4",
        f"--policy manual --assignment-mode min_load {UNPROTECTED}",
    ],
    "vllm-router": [
        CACHE_AWARE,
        f"{CACHE_AWARE} --cache-threshold 0.6",
        "--policy consistent_hash",
    ],
    "programs": [
        programs(),
        programs(global_queue=False),
        QUICK_PROGRAMS,
    ],
    "dynamo": ["", AFFINITY],
    "thunderagent": [
        "",
        QUICK_TICKS,
        ROOMY,
        f"{QUICK_TICKS} pause_threshold=0.88 pause_target=0.8 resume_hysteresis=0.02",
        "scheduler_interval_seconds=0.1 pause_threshold=1 pause_target=0.95 resume_hysteresis=0",
    ],
}

BEST = {
    "sessions": {
        "smg": f"{SMG_BOOKED} --balance-rel-threshold 4",
        "vllm-router": "--policy consistent_hash",
        "programs": QUICK_PROGRAMS,
        "thunderagent": ROOMY,
        "dynamo": AFFINITY,
    },
    "turns": {"thunderagent": ROOMY, "programs": programs(), "dynamo": AFFINITY},
    "trace": {"smg": SMG_BOOKED, "vllm-router": CACHE_AWARE},
    "prefix": {"smg": f"{SMG_BOOKED} --balance-rel-threshold 4", "vllm-router": CACHE_AWARE},
    "fanout": {
        "smg": f"{SMG_BOOKED} --cache-threshold 0.5 --balance-rel-threshold 8",
        "vllm-router": f"{CACHE_AWARE} --cache-threshold 0.6 --balance-abs-threshold 128",
    },
}

# Each list starts with the peer's defaults. A hash has to cover more than what all calls share.
CANDIDATES = {
    "sessions": FOR_AGENTS,
    "turns": FOR_AGENTS,
    "trace": {
        "smg": [
            CACHE_AWARE,
            f"{CACHE_AWARE} {UNPROTECTED}",
            SMG_BOOKED,
            f"{SMG_BOOKED} --cache-threshold 0.1 --balance-rel-threshold 4",
            f"{SMG_BOOKED} --balance-abs-threshold 1 --balance-rel-threshold 1.1",
            f"{SMG_HASHED} --prefix-token-count 1024",
            f"--policy least_load {UNPROTECTED}",
            f"--policy power_of_two --power-of-two-load-metric requests {UNPROTECTED}",
        ],
        "vllm-router": [
            CACHE_AWARE,
            *(f"{CACHE_AWARE} --cache-threshold {share}" for share in (0.1, 0.5)),
            *(f"{CACHE_AWARE} --balance-abs-threshold {calls}" for calls in (4, 8, 16)),
        ],
    },
    "prefix": {
        "smg": [
            CACHE_AWARE,
            f"{CACHE_AWARE} {UNPROTECTED}",
            *(f"{CACHE_AWARE} {UNPROTECTED} --balance-rel-threshold {ratio}" for ratio in (2, 4)),
            *(f"{SMG_BOOKED} --balance-rel-threshold {ratio}" for ratio in (4, 8)),
            f"{SMG_HASHED} --prefix-hash-load-factor 3",
        ],
        "vllm-router": [
            CACHE_AWARE,
            *(f"{CACHE_AWARE} --balance-abs-threshold {calls}" for calls in (16, 32, 128)),
        ],
    },
    "fanout": {
        "smg": [
            CACHE_AWARE,
            f"{CACHE_AWARE} {UNPROTECTED}",
            f"{CACHE_AWARE} {UNPROTECTED} --cache-threshold 0.6 --balance-rel-threshold 2.5",
            *(
                f"{SMG_BOOKED} --cache-threshold {share} --balance-rel-threshold {ratio}"
                for share, ratio in ((0.5, 8), (0.6, 4), (0.6, 8))
            ),
            f"{SMG_HASHED} --prefix-token-count 3100 --prefix-hash-load-factor 2",
        ],
        "vllm-router": [
            CACHE_AWARE,
            *(
                f"{CACHE_AWARE} --cache-threshold {share} --balance-abs-threshold {calls}"
                for share, calls in ((0.5, 128), (0.6, 32), (0.6, 64), (0.6, 128), (0.8, 64))
            ),
        ],
    },
}
