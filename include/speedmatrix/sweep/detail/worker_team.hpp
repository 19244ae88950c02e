#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/sweep/detail/endpoint.hpp"
#include "speedmatrix/sweep/detail/worker.hpp"

namespace speedmatrix::detail {

/// A load's workers, and the way to their threads. The first is on the sweep's own. Destroying it closes their streams.
class worker_team {
 public:
  worker_team(endpoint& server, std::size_t size, const meter_set& meters, std::shared_ptr<load_gate> gate,
              bool detect_loops)
      : api_(server.api), gate_(std::move(gate)) {
    for (std::size_t number = 0; number < size; ++number) {
      workers_.push_back(
          std::make_shared<worker>(server.links[number], server.api, meters.of_worker(number), gate_, detect_loops));
    }
  }
  worker_team(const worker_team&) = delete;
  worker_team& operator=(const worker_team&) = delete;

  ~worker_team() {
    if (!streams_closed_) start_on_each(&worker::close_streams);
  }

  /// From any worker's thread.
  void send(std::size_t number, outgoing_request request) const {
    const std::shared_ptr<worker>& sender = workers_[number];
    if (workers_.size() == 1) return sender->send(std::move(request));
    sender->loop().dispatch([sender, request = std::move(request)]() mutable { sender->send(std::move(request)); });
  }

  /// Has each worker do `job` on its thread. Like all that follows, it is for the sweep's thread, without the lock.
  void start_on_each(const std::function<void(worker&)>& job) const {
    for (std::size_t number = workers_.size(); number-- > 0;) start_on(number, job);
  }

  /// False if some worker has not done it in time.
  task<bool> finish_on_each(std::function<void(worker&)> job) const {
    const auto unfinished = std::make_shared<std::size_t>(workers_.size());
    start_on_each([job = std::move(job), unfinished](worker& each) {
      job(each);
      count_down(each, *unfinished);
    });
    co_return co_await wait_for(unfinished, worker_answer_limit, false);
  }

  /// `counts` are by worker and then by replica.
  task<> open_connections(std::vector<std::vector<int>> counts) const {
    const auto unfinished = std::make_shared<std::size_t>(workers_.size() * counts.front().size());
    for (std::size_t number = 0; number < workers_.size(); ++number) {
      start_on(number, [wanted = counts[number], self = std::weak_ptr(workers_[number]), unfinished](worker& each) {
        for (std::size_t replica = 0; replica < wanted.size(); ++replica) {
          each.links()[replica]->open_connections(wanted[replica], [self, unfinished] {
            if (const auto opener = self.lock()) count_down(*opener, *unfinished);
          });
        }
      });
    }
    co_await wait_for(unfinished, std::chrono::seconds(3), true);  // Servers close idle connections after 5 s.
  }

  task<> close_streams() { streams_closed_ = co_await finish_on_each(&worker::close_streams); }

  bool has_closed_streams() const { return streams_closed_; }

  /// What the workers saw of themselves and their reads. It can be asked only once they have closed their streams.
  void add_evidence(cell_evidence& evidence) const {
    block_watch blocks;
    for (const auto& each : workers_) {
      blocks.merge(each->blocks());
      evidence.client = worse_of(evidence.client, each->client().usage());
    }
    if (evidence.client) evidence.client->workers = static_cast<int>(workers_.size());
    evidence.read_only_blocks = blocks.saw_only_blocks();
  }

 private:
  void start_on(std::size_t number, const std::function<void(worker&)>& job) const {
    if (number == 0) return job(*workers_[0]);
    workers_[number]->loop().dispatch([job, each = workers_[number]] { job(*each); });
  }

  static void count_down(const worker& from, std::size_t& unfinished) {
    from.tell([&unfinished](load_listener& load) {
      if (--unfinished == 0) load.wake_owner();
    });
  }

  task<bool> wait_for(std::shared_ptr<const std::size_t> unfinished, nanoseconds limit, bool until_interrupted) const {
    const auto is_done = [&] {
      const auto held = gate_->lock();
      return *unfinished == 0;
    };
    const time_point give_up = api_.now() + limit;
    while (!is_done() && api_.now() < give_up && !(until_interrupted && api_.interrupted()))
      co_await api_.wait_until(give_up);
    co_return is_done();
  }

  server_api& api_;
  std::shared_ptr<load_gate> gate_;
  std::vector<std::shared_ptr<worker>> workers_;  ///< A job that is on its way keeps its worker alive.
  bool streams_closed_{false};
};

}  // namespace speedmatrix::detail
