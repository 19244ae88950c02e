// The published sweep of LFM2.5-8B-A1B with its DSpark draft: 5 contexts × 8 concurrency levels, 6 prefill points.

#include <chrono>
#include <cstdint>
#include <vector>

#include "frontend/published/published_sweep.hpp"

int main(int argc, char** argv) {
  using namespace speedmatrix::frontend;
  using namespace std::chrono_literals;

  const published_sweep page{
      .name = "lfm",
      .hardware = {.type = "Discrete GPU",
                   .gpu = "RTX PRO 6000 Blackwell Server Edition",
                   .gpu_count = 1,
                   .gpu_memory_gib = 96,
                   .os = "linux"},
      .engine = {.name = "sglang",
                 .version = "0.5.6.post3.dev9418+gc26ae0439",
                 .quantization = "BF16",
                 .backend = "cuda",
                 .repository = "github.com/tugot17/sglang",
                 .build = "cuda-13.2",
                 .commit = "c26ae043924f",
                 .launch_command = R"(env SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1 sglang serve \
  --model-path LiquidAI/LFM2.5-8B-A1B --served-model-name lfm --trust-remote-code --tp 1 \
  --reasoning-parser qwen3 --tool-call-parser lfm2 --context-length 128000 --mem-fraction-static 0.79 \
  --enable-metrics --host 0.0.0.0 --port 8000 --api-key "${OPENAI_API_KEY:?}" --disable-radix-cache \
  --speculative-algorithm DSPARK --speculative-draft-model-path LiquidAI/LFM2.5-8B-A1B-DSpark \
  --speculative-draft-attention-backend flashinfer)",
                 .model = "LiquidAI/LFM2.5-8B-A1B",
                 .served_model = "lfm",
                 .revision = "main",
                 .model_length = 128'000,
                 .prompt_cache = false,
                 .speculation = "DSPARK"},
      .settings = {.contexts = {8 * K, 16 * K, 32 * K, 64 * K, 120 * K},
                   .concurrency = {1, 2, 4, 8, 16, 32, 64, 128},
                   .prefill_contexts = std::vector<std::int64_t>{128'000 - 64},
                   .duration = 30s,
                   .max_tokens = 4096}};
  return published_sweep_main(page, argc, argv);
}
