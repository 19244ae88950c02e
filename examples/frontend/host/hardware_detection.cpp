#include "frontend/host/hardware_detection.hpp"

#include "frontend/host/gpu_monitor.hpp"
#include "frontend/host/host_info.hpp"

namespace speedmatrix::frontend {
namespace {

void fill_missing(hardware_info& given, const hardware_info& found) {
  for (const auto text : {&hardware_info::type, &hardware_info::gpu, &hardware_info::cpu, &hardware_info::os}) {
    if ((given.*text).empty()) given.*text = found.*text;
  }
  if (!given.gpu_count) given.gpu_count = found.gpu_count;
  if (!given.gpu_memory_gib) given.gpu_memory_gib = found.gpu_memory_gib;
}

void add_gpus(detected_hardware& detected, const std::string& ids) {
  const result<std::vector<gpu_reading>> answer = list_gpus(ids);
  if (!answer) {
    detected.notes.push_back(answer.error().message + ", so there are no GPU figures; --gpu names them");
    return;
  }
  const std::vector<gpu_reading>& listed = *answer;
  detected.gpus = ids.empty() ? gpus_in_use(listed) : listed;
  if (listed.empty() && !ids.empty()) detected.notes.push_back("nvidia-smi lists no GPU for --gpu-ids " + ids);
  if (detected.gpus.size() < listed.size()) {
    detected.notes.push_back("the report leaves out the idle GPUs, " +
                             std::to_string(listed.size() - detected.gpus.size()) + " of " +
                             std::to_string(listed.size()) + "; --gpu-ids chooses others");
  }
  if (!detected.gpus.empty()) fill_missing(detected.hardware, describe_gpus(detected.gpus));
}

}  // namespace

detected_hardware detect_hardware(const run_request& request, std::optional<int> local_port, bool simulated) {
  detected_hardware detected{.hardware = request.hardware};
  const std::optional<bool> declared = request.detection.server_is_local;
  if (simulated || !declared.value_or(local_port.has_value())) return detected;
  if (const std::string forwarder = declared ? "" : forwarder_on_port(*local_port); !forwarder.empty()) {
    detected.notes.push_back(forwarder + " forwards that port, so this host's hardware is not reported; " +
                             "--gpu names the server's");
    return detected;
  }
  add_gpus(detected, request.detection.gpu_ids);
  fill_missing(detected.hardware, describe_this_host());
  return detected;
}

}  // namespace speedmatrix::frontend
