// A load of your own: users who ask, read the reply for a while, and then ask about it.
#include <asio/io_context.hpp>

#include <iostream>

#include "speedmatrix/speedmatrix.hpp"

namespace custom {

using namespace speedmatrix;
using namespace std::chrono_literals;

struct follow_up : workload {
  explicit follow_up(const workload_setup& setup) : workload({.streams = setup.cell.concurrency}) {}

  static prompt_segment question(int chat) { return {.id = static_cast<std::uint64_t>(chat), .tokens = 1024}; }
  void ask(load_control& load) {
    load.send({.prompt = {question(chats)}, .conversation = chats, .turn = 0, .keep_reply = true});
    ++chats;
  }

  void start(load_control& load) override {
    load.open_window(load.now() + 1s);
    load.close_window(load.now() + 5s);
    for (int user = 0; user < shape().streams; ++user) ask(load);
  }

  void on_result(const request_result& last, std::string_view reply, load_control& load) override {
    if (last.turn == 1) return ask(load);
    const prompt_segment answer{message_role::assistant, std::string(reply)};
    const std::vector history{question(*last.conversation), answer, {.text = "Why?"}};
    load.send({.prompt = history, .due = load.now() + 200ms, .conversation = last.conversation, .turn = 1});
  }

  int chats{0};
};

}  // namespace custom

int main(int argc, char** argv) {
  asio::io_context io;
  const auto server = speedmatrix::make_live_transport(io.get_executor(), {.url = argc > 1 ? argv[1] : ""});
  if (!server) {
    std::cerr << "usage: custom_workload URL\n";
    return 2;
  }
  const auto make = [](const auto& setup) { return std::make_unique<custom::follow_up>(setup); };
  speedmatrix::sweep sweep(**server, {.contexts = {1024}, .concurrency = {1, 4}, .sustained = false, .max_tokens = 32},
                           {.workloads = {{"follow_up", make}}});
  bool measured = false;
  sweep.start([&measured](auto run) {
    std::cout << (run ? *speedmatrix::render_report(*run) : run.error().message + '\n');
    measured = run && run->decode.back().status == speedmatrix::cell_status::valid;
  });
  io.run();
  return measured ? 0 : 1;
}
