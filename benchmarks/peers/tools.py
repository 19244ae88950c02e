"""How each Python tool is asked for the same work, and where it writes its figures. Each is set up for one core."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

PROMPT_TOKENS = 1024
RESULT = "result.json"
# No download and no telemetry, and none of the user's proxies, keys or settings.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
}


@dataclass(frozen=True)
class Work:
    """`rounds` requests on each stream, one after another."""

    streams: int
    tokens: int
    rounds: int
    paced: bool

    @property
    def requests(self) -> int:
        return self.streams * self.rounds


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: str  # With {url}, {tokenizer} and the fields of {work}.
    figures: Callable[[Any], tuple[float, float]]  # Total tok/s and median TTFT in ms, from its result.
    result: str = RESULT
    environment: dict[str, str] = field(default_factory=dict)
    rate_includes_ttft: bool = True


def speedmatrix_figures(result: Any) -> tuple[float, float]:
    cell = result["decode"][0]
    return cell["total_tokens_per_second"], cell["ttft_ms"]


def aiperf_figures(result: Any) -> tuple[float, float]:
    return result["output_token_throughput"]["avg"], result["time_to_first_token"]["p50"]


def guidellm_figures(result: Any) -> tuple[float, float]:
    metrics = result["benchmarks"][0]["metrics"]
    return metrics["output_tokens_per_second"]["total"]["mean"], metrics["time_to_first_token_ms"]["total"]["median"]


def llama_benchy_figures(result: Any) -> tuple[float, float]:
    run = result["benchmarks"][0]
    ttfts = sorted(run["e2e_ttft"]["values"])
    return run["tg_throughput"]["mean"], ttfts[len(ttfts) // 2]


def vllm_figures(result: Any) -> tuple[float, float]:
    return result["output_throughput"], result["median_ttft_ms"]


SPEEDMATRIX = Tool(
    "speedmatrix",
    f"run --url {{url}} --contexts {PROMPT_TOKENS} --skip-prefill --max-tokens {{work.tokens}} "
    f"--concurrency {{work.streams}} --request-count {{work.requests}} --output {RESULT}",
    speedmatrix_figures,
)

# By the name of the program.
PEERS = {
    "aiperf": Tool(
        "AIPerf",
        "profile --model tokens --url {url} --endpoint-type chat --streaming --tokenizer {tokenizer} "
        f"--isl {PROMPT_TOKENS} --osl {{work.tokens}} --concurrency {{work.streams}} --request-count {{work.requests}} "
        "--use-server-token-count --workers-max 1 --record-processors 1 --export-level summary "
        "--no-gpu-telemetry --no-server-metrics --ui none --artifact-dir .",
        aiperf_figures,
        result="profile_export_aiperf.json",
        # Offline, it takes no folder as a tokenizer. HF_ENDPOINT still keeps it on loopback.
        environment={"HF_HUB_OFFLINE": ""},
    ),
    "guidellm": Tool(
        "GuideLLM",
        "run --backend kind=openai_http,target={url} --tokenizer kind=huggingface_auto,model={tokenizer} "
        f"--data kind=synthetic_text,prompt_tokens={PROMPT_TOKENS},output_tokens={{work.tokens}} "
        "--profile kind=concurrent,streams={work.streams} --constraint kind=max_requests,count={work.requests} "
        f"--disable-console --output kind=json,path={RESULT}",
        guidellm_figures,
        environment={"GUIDELLM__MAX_WORKER_PROCESSES": "1"},
    ),
    "llama-benchy": Tool(
        "llama-benchy",
        "--base-url {url}/v1 --model tokens --tokenizer {tokenizer} --book-url {url}/book.txt "
        f"--pp {PROMPT_TOKENS} --tg {{work.tokens}} --concurrency {{work.streams}} --runs {{work.rounds}} "
        f"--latency-mode none --skip-coherence --no-warmup --no-adapt-prompt --format json --save-result {RESULT}",
        llama_benchy_figures,
        rate_includes_ttft=False,
    ),
    "vllm": Tool(
        "vllm bench serve",
        "bench serve --backend openai-chat --base-url {url} --endpoint /v1/chat/completions --model tokens "
        f"--tokenizer {{tokenizer}} --dataset-name random --random-input-len {PROMPT_TOKENS} "
        "--random-output-len {work.tokens} --max-concurrency {work.streams} --num-prompts {work.requests} "
        f"--ignore-eos --disable-tqdm --save-result --result-filename {RESULT}",
        vllm_figures,
    ),
}
