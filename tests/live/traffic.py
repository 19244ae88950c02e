"""Traffic for the real servers, and what its request records must show."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Any

BLOCK = 64
CONVERSATIONS = "--turns 3 --turn-tokens 40 --contexts 400 --concurrency 2 --max-tokens 16 --warmup 0 --duration 2"


def write_block_trace(path: Path) -> float:
    """Writes a WEKA trace, and gives its ideal hit share. Each request waits for the last, so speed can't matter."""
    draws = random.Random(1)
    prompts: list[list[int]] = []
    shared = 0
    for number in range(18):
        earlier = draws.choice(prompts) if number % 6 else []
        start = earlier[: draws.randint(len(earlier) // 2, len(earlier))]
        prompts.append(start + [100 * number + block for block in range(draws.randint(8, 16))])
        shared += len(start)
    requests = [
        {"t": number / 100, "type": "s", "in": BLOCK * len(ids), "out": 4, "hash_ids": ids, "think_time": 0.01}
        for number, ids in enumerate(prompts)
    ]
    path.write_text(json.dumps({"id": "t", "block_size": BLOCK, "hash_id_scope": "local", "requests": requests}))
    return shared / sum(len(ids) for ids in prompts)


def read_records(path: Path, mode: str) -> list[Any]:
    """In the order in which they were due."""
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return sorted((record for record in records if record["mode"] == mode), key=lambda record: record["due_s"])


def later_turns(path: Path) -> list[tuple[Any, Any]]:
    """Each answered turn after a conversation's first, behind the turn before it."""
    answered = [record for record in read_records(path, "conversation") if record["prompt_tokens"]]
    turns = {(record["conversation"], record["turn"]): record for record in answered}
    return [(turns[chat, turn - 1], record) for (chat, turn), record in turns.items() if turn > 0]
