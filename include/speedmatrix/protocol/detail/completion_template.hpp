#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/http.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"

namespace speedmatrix::detail {

/// Makes the streamed completions of one load. What they have in common is written once, and their bodies share it.
class completion_template {
 public:
  explicit completion_template(const request_builder& requests)
      : route_(requests.route()),
        around_text_(requests.brackets(false)),
        around_conversation_(requests.brackets(true)) {
    json fields = json::object({{"stream", true}});
    const auto merge = [&](const json& patch) {
      fields.merge_patch(patch);
      for (const auto& member : patch.items()) patched_.push_back(member.key());
    };
    for (const optional_field& field : requests.optional_fields) merge(field.patch);
    merge(requests.user_fields);
    members_ = shared(requests.opening(std::move(fields)).substr(1));
    if (!is_patched(requests.limit_field)) limit_key_ = dump_json(requests.limit_field) + ':';
  }

  /// `own_fields` is an object with this request's other members, such as its id.
  http_request request(const encoded_prompt& prompt, int max_tokens, const json& own_fields) const {
    std::string opening = "{";
    if (!limit_key_.empty()) opening.append(limit_key_).append(std::to_string(max_tokens)) += ',';
    for (auto member = own_fields.begin(); member != own_fields.end(); ++member) {
      if (!is_patched(member.key())) opening.append(dump_json(member.key()) + ':').append(dump_json(*member)) += ',';
    }
    const shared_brackets& around = prompt.is_conversation ? around_conversation_ : around_text_;
    http_body body(std::move(opening));
    body.append(members_);
    if (prompt.fields) body.append(prompt.fields);
    body.append(around.open);
    body.append(prompt.json_text);
    body.append(around.close);
    return {.method = "POST", .target = route_, .body = std::move(body), .expects_events = true};
  }

 private:
  using shared_text = std::shared_ptr<const std::string>;
  static shared_text shared(std::string text) { return std::make_shared<const std::string>(std::move(text)); }

  struct shared_brackets {
    explicit shared_brackets(prompt_brackets texts) : open(shared(texts.open)), close(shared(texts.close)) {}

    shared_text open;
    shared_text close;
  };

  bool is_patched(const std::string& key) const { return std::ranges::find(patched_, key) != patched_.end(); }

  std::string route_;
  std::string limit_key_;
  std::vector<std::string> patched_;  ///< Set or removed for all requests, whatever one of them says.
  shared_text members_;               ///< With a comma after each.
  shared_brackets around_text_;
  shared_brackets around_conversation_;
};

}  // namespace speedmatrix::detail
