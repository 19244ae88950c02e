#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace speedmatrix::layers_test {

namespace fs = std::filesystem;
using names = std::set<std::string>;

const fs::path headers = fs::path(SPEEDMATRIX_SOURCE_DIR) / "include" / "speedmatrix";

/// What a layer may include beside itself and the standard library.
const std::map<std::string, names> layers{
    {"core", {}},
    {"measure", {"core"}},
    {"json", {"core", "nlohmann"}},
    {"report", {"core", "measure", "json", "nlohmann"}},
    {"protocol", {"core", "json", "llhttp"}},
    {"input", {"core", "measure", "json"}},
    {"engines", {"core", "json", "protocol"}},
    {"net", {"core", "protocol", "asio", "openssl", "posix"}},
    {"sweep", {"core", "measure", "json", "protocol", "engines"}},
    {"sim", {"core", "measure", "json", "protocol", "net", "asio"}},
    {"async", {"core", "net", "sweep"}},
};

std::vector<std::string> includes_of(const fs::path& header) {
  std::vector<std::string> included;
  std::ifstream file(header);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("#include ")) continue;
    included.push_back(line.substr(10, line.find_first_of("\">", 10) - 10));
  }
  return included;
}

/// The layer or library that an include belongs to, and nothing for the standard library.
std::string owner_of(const std::string& included) {
  const fs::path path(included);
  if (*path.begin() == "speedmatrix") return *std::next(path.begin());
  for (const char* library : {"asio", "nlohmann", "llhttp", "openssl"}) {
    if (included.starts_with(library)) return library;
  }
  if (included.ends_with("intrin.h")) return "";  // The compiler's own.
  return path.has_extension() ? "posix" : "";
}

/// `header` and all that it includes, directly or not.
names files_reached_from(const std::string& header) {
  names seen;
  for (std::vector<std::string> unread{"speedmatrix/" + header}; !unread.empty();) {
    const std::string next = unread.back();
    unread.pop_back();
    if (!seen.insert(next).second || !next.starts_with("speedmatrix/")) continue;
    EXPECT_TRUE(fs::exists(headers.parent_path() / next)) << next;
    for (const std::string& included : includes_of(headers.parent_path() / next)) unread.push_back(included);
  }
  return seen;
}

names reached_from(const std::string& header) {
  names owners;
  for (const std::string& file : files_reached_from(header)) owners.insert(owner_of(file));
  owners.erase("");
  return owners;
}

std::vector<fs::path> layer_headers() {
  std::vector<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(headers)) {
    const bool is_in_a_layer = entry.path().parent_path() != headers && entry.path().parent_path() != headers / "impl";
    if (entry.is_regular_file() && is_in_a_layer) found.push_back(fs::relative(entry, headers));
  }
  return found;
}

/// The public header that declares what a file in an `impl` folder defines.
std::string header_of(const fs::path& definitions) {
  return "speedmatrix/" + (*definitions.begin() / definitions.stem()).string() + ".hpp";
}

using include_graph = std::map<std::string, std::vector<std::string>>;

/// Some headers that include each other in a circle, with the first one again at the end. Empty if there are none.
std::vector<std::string> circle_in(include_graph graph) {
  const auto in_graph = [&](const std::string& header) { return graph.contains(header); };
  // A header that includes none of those that are left is in no circle.
  while (std::erase_if(graph, [&](const auto& entry) { return std::ranges::none_of(entry.second, in_graph); }) > 0) {
  }
  if (graph.empty()) return {};
  std::vector<std::string> path{graph.begin()->first};
  while (std::ranges::count(path, path.back()) == 1)
    path.push_back(*std::ranges::find_if(graph.at(path.back()), in_graph));
  return {std::ranges::find(path, path.back()), path.end()};
}

TEST(Layers, ACircleIsFoundAndNamed) {
  include_graph graph{{"a", {"vector", "b", "c"}}, {"b", {"c"}}, {"c", {"d"}}, {"d", {}}};
  EXPECT_THAT(circle_in(graph), testing::IsEmpty());
  graph["d"] = {"b"};
  EXPECT_THAT(circle_in(graph), testing::ElementsAre("b", "c", "d", "b"));
}

TEST(Layers, NoHeadersIncludeEachOtherInACircle) {
  include_graph graph;
  for (const fs::path& header : layer_headers()) {
    std::vector<std::string>& included = graph["speedmatrix/" + header.string()] = includes_of(headers / header);
    if (header.extension() == ".ipp") std::erase(included, header_of(header));  // The two include each other.
  }
  EXPECT_THAT(circle_in(graph), testing::IsEmpty());
}

TEST(Layers, EachIncludesOnlyWhatItMay) {
  ASSERT_FALSE(layer_headers().empty());
  for (const fs::path& header : layer_headers()) {
    const std::string layer = *header.begin();
    ASSERT_TRUE(layers.contains(layer)) << header;
    for (const std::string& included : includes_of(headers / header)) {
      const std::string owner = owner_of(included);
      EXPECT_TRUE(owner.empty() || owner == layer || layers.at(layer).contains(owner)) << header << ": " << included;
    }
  }
}

TEST(Layers, FiveComponentsNeedOnlyTheStandardLibrary) {
  for (const char* header : {"measure/fixed_duration_scheduler.hpp", "measure/latency_accumulator.hpp",
                             "measure/kv_capacity.hpp", "measure/repetition_detector.hpp", "report/matrix_table.hpp"}) {
    EXPECT_THAT(reached_from(header), testing::IsSubsetOf({"core", "measure", "report"})) << header;
  }
}

TEST(Layers, VirtualTimeNeedsNoNetwork) {
  for (const char* header :
       {"sweep/sweep.hpp", "sim/virtual_transport.hpp", "sim/simulated_engine.hpp", "sim/profiles.hpp"}) {
    EXPECT_FALSE(reached_from(header).contains("asio")) << header;
  }
}

TEST(Layers, PagesAndComparisonsNeedNoJson) {
  for (const char* header :
       {"report/comparison.hpp", "report/detail/sweep_page.hpp", "report/detail/html_format.hpp"}) {
    EXPECT_FALSE(reached_from(header).contains("nlohmann")) << header;
  }
}

TEST(Layers, TheSweepStillBringsTheSchedulerAsReleased) {
  EXPECT_THAT(files_reached_from("sweep/sweep.hpp"),
              testing::IsSupersetOf(
                  {"speedmatrix/measure/fixed_duration_scheduler.hpp", "speedmatrix/measure/scheduler_options.hpp"}));
}

TEST(Layers, OneHeaderIncludesEveryPublicOne) {
  std::vector<std::string> public_headers;
  for (const fs::path& header : layer_headers()) {
    if (header.parent_path() == *header.begin()) public_headers.push_back("speedmatrix/" + header.string());
  }
  EXPECT_THAT(includes_of(headers / "speedmatrix.hpp"), testing::UnorderedElementsAreArray(public_headers));
}

/// Follows each header's first include of ours, which is read before any of its own code.
TEST(Layers, EachPublicHeaderChecksTheStandardFirst) {
  for (const std::string& header : includes_of(headers / "speedmatrix.hpp")) {
    std::string first = header;
    for (;;) {
      const std::vector<std::string> included = includes_of(headers.parent_path() / first);
      const auto ours =
          std::ranges::find_if(included, [](const auto& name) { return name.starts_with("speedmatrix/"); });
      if (ours == included.end()) break;
      first = *ours;
    }
    EXPECT_EQ(first, "speedmatrix/core/detail/config.hpp") << header;
  }
}

TEST(Layers, EachDefinitionIsInItsHeaderAndInOneSeparateSource) {
  std::vector<std::string> definitions;
  for (const fs::path& file : layer_headers()) {
    if (file.extension() != ".ipp") continue;
    definitions.push_back("speedmatrix/" + file.string());
    EXPECT_THAT(includes_of(headers.parent_path() / header_of(file)), testing::Contains(definitions.back()));
  }
  std::vector<std::string> compiled;
  for (const auto& source : fs::directory_iterator(headers / "impl")) {
    for (const std::string& included : includes_of(source)) compiled.push_back(included);
  }
  ASSERT_FALSE(compiled.empty());
  EXPECT_THAT(compiled, testing::UnorderedElementsAreArray(definitions));
}

}  // namespace speedmatrix::layers_test
