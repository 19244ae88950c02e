#include "frontend/commands/capacity_page.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/matrix_table.hpp"

namespace speedmatrix::frontend {
namespace {

std::string labelled_line(const std::string& label, const std::string& text) {
  constexpr std::size_t label_width = 15;
  return label + std::string(label_width - label.size(), ' ') + text + '\n';
}

int cached_layers(const kv_geometry& shape) { return shape.attention_layers + shape.sliding_layers; }

std::string describe_model(const std::string& label, const model_config& model) {
  const kv_geometry& shape = model.geometry;
  std::string text = model.model_type.empty() ? "" : detail::excerpt(model.model_type, 40) + ", ";
  text += "KV cache in " + detail::grouped(cached_layers(shape)) + " of " + detail::counted(model.layers, "layer");
  if (model.model_length) text += ", length " + detail::grouped(*model.model_length);
  if (shape.sliding_layers == 0) return labelled_line(label, text);
  return labelled_line(label, text) +
         labelled_line("", "a window of " + detail::counted(shape.sliding_window, "token") + " in " +
                               detail::counted(shape.sliding_layers, "layer"));
}

std::string bytes_per_token_text(const kv_geometry& shape, int gpus) {
  const std::string layers = detail::counted(cached_layers(shape), "layer");
  const std::string elements =
      shape.latent_dim > 0 ? layers + " × " + detail::grouped(shape.latent_dim) + " latent"
                           : "2 × " + layers + " × " + detail::counted((shape.kv_heads + gpus - 1) / gpus, "KV head") +
                                 " × " + detail::grouped(shape.head_dim);
  return elements + " × " + detail::compact(shape.element_bytes) +
         " B = " + detail::grouped(shape.bytes_per_token(gpus), 0) + " B";
}

std::string budget_arithmetic(const sized_model& sized) {
  const kv_deployment& setup = sized.deployment;
  const int gpus = setup.tensor_parallel;
  const auto gib = [](double bytes) { return detail::grouped(bytes / 0x1p30, 2) + " GiB"; };
  std::string text = describe_model("Model", sized.model);
  if (sized.draft) text += describe_model("Draft", *sized.draft);
  if (gpus > 1) text += labelled_line("GPUs", detail::grouped(gpus) + "; the bytes below are those on each");
  text += labelled_line("Bytes a token", bytes_per_token_text(setup.model, gpus));
  if (setup.draft) text += labelled_line("  and draft", bytes_per_token_text(*setup.draft, gpus));
  text +=
      labelled_line("KV memory", detail::compact(setup.memory_fraction) + " × " + gib(setup.gpu_memory_bytes) + " − " +
                                     gib(setup.weight_bytes / gpus) + " of weights = " + gib(setup.pool_bytes()));
  return text +
         labelled_line("KV budget", gib(setup.pool_bytes()) + " ÷ " + detail::grouped(setup.bytes_per_token(), 0) +
                                        " B = " + detail::counted(sized.capacity.budget_tokens(), "token"));
}

std::string grid_of_cells(const sized_model& sized, const capacity_grid& grid) {
  std::vector<std::string> headings{"Context"};
  for (const int streams : grid.concurrency) headings.push_back(detail::grouped(streams));
  headings.emplace_back("Most");
  matrix_table table(headings);
  bool any_too_long = false;
  for (const std::int64_t context : grid.contexts) {
    const bool too_long = sized.model.model_length && context + grid.max_tokens > *sized.model.model_length;
    any_too_long = any_too_long || too_long;
    std::vector<table_cell> row{detail::context_label(context) + (too_long ? "*" : "")};
    for (const int streams : grid.concurrency)
      row.emplace_back(sized.capacity.fits(context, grid.max_tokens, streams) ? "fits" : std::string(no_figure));
    row.emplace_back(format_count(sized.capacity.streams_at(context, grid.max_tokens)));
    table.add_row(std::move(row));
  }
  return "Requests at once, each with its context and " + detail::counted(grid.max_tokens, "output token") + "\n\n" +
         table.to_text() + (any_too_long ? "\n* Longer, with its output, than the config allows.\n" : "");
}

std::string estimate_caveats(const sized_model& sized) {
  std::string text = "This is an estimate: a server reports its true budget when it starts.\n";
  if (const double bytes = sized.deployment.gpu_memory_bytes; std::fmod(bytes, 1e9) == 0) {
    const std::string size = detail::compact(bytes / 1e9);
    text += size + "GB was read as " + detail::grouped(bytes / 0x1p30, 2) + " GiB. A GPU sold as " + size +
            " GB has about " + size + " GiB:\nnvidia-smi shows its exact size.\n";
  }
  if (sized.has_windows())
    text +=
        "The grid assumes that the server frees tokens that leave a sliding window.\nIf it does not, the budget alone "
        "decides.\n";
  if (cached_layers(sized.model.geometry) < sized.model.layers)
    text += "The other layers keep a fixed state for each request, which is not counted.\n";
  if (sized.model.dtype == "float32" && sized.deployment.model.element_bytes == 2)
    text +=
        "The config says float32, which servers load in 16 bits by default. If yours\ndoes not, pass --kv-type fp32.\n";
  return text;
}

}  // namespace

std::string capacity_page(const sized_model& sized, const capacity_grid& grid) {
  return budget_arithmetic(sized) + '\n' + grid_of_cells(sized, grid) + '\n' + estimate_caveats(sized);
}

}  // namespace speedmatrix::frontend
