#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/json/detail/secret_members.hpp"
#include "speedmatrix/measure/detail/context_ladder.hpp"
#include "speedmatrix/sweep/detail/count_audit.hpp"
#include "speedmatrix/sweep/detail/discovery.hpp"
#include "speedmatrix/sweep/detail/probes.hpp"
#include "speedmatrix/sweep/detail/prompt_source.hpp"

namespace speedmatrix::detail {

/// Finds the route and fields that the server accepts, and how it counts, with a few tiny requests. They also warm it.
///
/// Only a wrong key, address or model ends the sweep. Any other fault is left for the rows to meet and report.
class negotiation {
 public:
  negotiation(endpoint& server, prober& probes, prompt_source& source, run_record& record)
      : server_(server), probes_(probes), source_(source), record_(record) {}

  /// What we would like to send.
  static void propose(endpoint& server, const plan& wanted) {
    request_builder& requests = server.requests;
    requests.optional_fields = server.kind->request_fields();
    if (wanted.ignore_eos) requests.optional_fields.push_back(top_level_field("ignore_eos", true));
    if (!wanted.extra_body.empty()) requests.user_fields = parse_json(wanted.extra_body).value();
    server.api.keep_secret(mask_secret_members(dump_json(requests.user_fields)).secrets);
    if (wanted.temperature) requests.user_fields["temperature"] = *wanted.temperature;
    server.probing.load_limit = wanted.max_tokens.value_or(usual_max_tokens);
    server.probing.expects_errors = wanted.max_errors.has_value();
  }

  task<result<void>> run() {
    probe_result outcome = co_await probe();
    if (status_of(outcome) == 404) outcome = co_await find_base(outcome);
    if (is_rejection(outcome)) outcome = co_await find_accepted_form(outcome);
    if (server_.api.interrupted()) co_return server_api::interruption();
    if (is_key_refusal(status_of(outcome))) co_return key_error(server_.api, refusal_in(outcome));
    if (is_redirect(status_of(outcome))) co_return redirect_error(server_.api, refusal_in(outcome));
    if (status_of(outcome) == 404) {
      co_return error{error_kind::refused, server_.api.link().address() + " has no such model or route as " +
                                               server_.facts.info.served_model + " at " + server_.requests.route() +
                                               " (" + refusal_in(outcome) + ')'};
    }
    if (const int least = server_.probing.least_limit; least > 1) {
      record_.note("The server gave no reply to an output limit of " + counted(probe_tokens, "token") +
                   ", so probes and prefill points asked for " + grouped(least) + '.');
    }
    if (!outcome.fault) co_await learn_how_it_counts(std::move(outcome));
    co_return result<void>();
  }

 private:
  static constexpr int probe_tokens = 4;

  static std::string refusal_in(const probe_result& outcome) {
    std::string_view reason = outcome.fault->reason;
    if (reason.ends_with('.')) reason.remove_suffix(1);
    return std::string(reason.substr(std::min(reason.find("HTTP "), reason.size())));
  }

  static int status_of(const probe_result& outcome) { return outcome.fault ? outcome.fault->http_status : 0; }

  static bool is_rejection(const probe_result& outcome) {
    if (!outcome.fault) return false;
    const int status = status_of(outcome);
    return status == 400 || status == 404 || status == 405 || status == 422 || status == 501 ||
           outcome.fault->mentions("template");
  }

  task<probe_result> probe() { return probes_.send(source_.cold_prompt(0), probe_tokens); }

  /// A gateway's URL may be the API's base though nothing in it says so.
  task<probe_result> find_base(probe_result not_found) {
    const std::string usual = std::exchange(server_.requests.base, "");
    probe_result outcome = co_await probe();
    if (!outcome.fault || status_of(outcome) == 400 || status_of(outcome) == 422) co_return outcome;
    server_.requests.base = usual;
    co_return not_found;
  }

  /// Messages differ too much to be read, so the barest request is tried, and each field is then put back in turn.
  task<probe_result> find_accepted_form(probe_result rejected) {
    const request_builder proposed = server_.requests;
    server_.requests.optional_fields.clear();
    probe_result accepted = co_await find_route();
    if (accepted.fault) {
      server_.requests = proposed;
      co_return rejected;
    }
    std::vector<std::string> dropped;
    for (const optional_field& field : proposed.optional_fields) {
      server_.requests.optional_fields.push_back(field);
      const probe_result outcome = co_await probe();
      if (!outcome.fault) accepted = outcome;
      if (!is_rejection(outcome)) continue;
      server_.requests.optional_fields.pop_back();
      dropped.push_back(field.name);
    }
    if (!dropped.empty())
      record_.note("The server rejects " + join(dropped, ", ") + ", so the requests leave that out.");
    co_return accepted;
  }

  task<probe_result> find_route() {
    probe_result outcome = co_await probe();
    if (outcome.fault && outcome.fault->mentions("max_completion_tokens")) {
      server_.requests.limit_field = "max_completion_tokens";
      outcome = co_await probe();
    }
    if (!is_rejection(outcome) || !source_.conversations().empty()) co_return outcome;

    const std::string chat_refusal = refusal_in(outcome);
    server_.requests.chat = false;
    server_.requests.limit_field = "max_tokens";
    outcome = co_await probe();
    if (!outcome.fault)
      record_.note("The server takes no chat messages for this model, so prompts went to /v1/completions. " +
                   sentence(chat_refusal));
    co_return outcome;
  }

  task<> learn_how_it_counts(probe_result brief) {
    server_.counting = co_await audit_counts(probes_, source_, server_, std::move(brief));
    if (server_.counting.hides_reasoning)
      record_.note("The server reasons without streaming it, so TTFT includes hidden reasoning.");
  }

  endpoint& server_;
  prober& probes_;
  prompt_source& source_;
  run_record& record_;
};

}  // namespace speedmatrix::detail
