// The published sweep of Ministral-3-14B: 6 contexts × 8 concurrency levels, 7 prefill points.

#include <chrono>
#include <cstdint>
#include <vector>

#include "frontend/published/published_sweep.hpp"

int main(int argc, char** argv) {
  using namespace speedmatrix::frontend;
  using namespace std::chrono_literals;

  const published_sweep page{.name = "ministral",
                             .hardware = {.type = "Discrete GPU",
                                          .gpu = "RTX PRO 6000 Blackwell Server Edition",
                                          .gpu_count = 1,
                                          .gpu_memory_gib = 96,
                                          .os = "linux"},
                             .engine = {.name = "sglang",
                                        .version = "0.5.22.dev220+gfa7784d14",
                                        .quantization = "BF16",
                                        .backend = "cuda",
                                        .repository = "github.com/sgl-project/sglang",
                                        .build = "cuda-13.2",
                                        .commit = "fa7784d140ee",
                                        .launch_command = R"(sglang serve \
  --model-path mistralai/Ministral-3-14B-Base-2512 --served-model-name mistral --trust-remote-code --tp 1 \
  --context-length 262144 --mem-fraction-static 0.78 --enable-metrics --host 0.0.0.0 --port 8000 \
  --api-key "${OPENAI_API_KEY:?}" --attention-backend flashinfer)",
                                        .model = "mistralai/Ministral-3-14B-Base-2512",
                                        .served_model = "mistral",
                                        .revision = "main",
                                        .model_length = 262'144,
                                        .prompt_cache = true,
                                        .speculation = "off"},
                             .settings = {.contexts = {8 * K, 16 * K, 32 * K, 64 * K, 128 * K, 251 * K},
                                          .concurrency = {1, 2, 4, 8, 16, 32, 64, 128},
                                          .prefill_contexts = std::vector<std::int64_t>{262'144 - 64},
                                          .duration = 30s,
                                          .max_tokens = 4096}};
  return published_sweep_main(page, argc, argv);
}
