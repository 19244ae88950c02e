#pragma once

#include <string>
#include <string_view>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/result.hpp"

namespace speedmatrix {

/// Reads the user's prompts: plain text, or conversations as JSON Lines or one JSON array. A conversation is
/// {"messages": […]}, a bare array of messages, one {"role": …, "content": …}, or {"prompt": "…"}; or it is an entry of
/// ShareGPT, Alpaca, an OpenAI batch, vllm bench, AIPerf or GuideLLM, whose answers are not kept. Its system message,
/// output length, "tools" and sampling fields are kept, and other keys are listed as unsent. A trace or a table is
/// refused.
///
/// Encoding, line ends and the layout of JSON change neither the prompts nor their digest. `name` is the file's, which
/// tells JSON from text where it can. An error is `bad_input`, and names the file and the line.
SPEEDMATRIX_DECL result<prompt_set> parse_prompt_file(std::string_view bytes, std::string name);

/// Takes off the assistant's messages in which conversations end, as those of a fine-tuning file do. One that is left
/// without a user's message is left out. The digest changes if anything else does.
SPEEDMATRIX_DECL result<prompt_set> drop_answers(prompt_set prompts);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/input/impl/prompt_file.ipp"
#endif
