#include "frontend/host/host_info.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <string_view>
#include <system_error>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

namespace fs = std::filesystem;

/// As /proc shows their names. sshd's are for a tunnel that was opened from the other end.
constexpr std::array<std::string_view, 7> forwarders{"ssh", "sshd",        "sshd-session", "kubectl",
                                                     "oc",  "cloudflared", "code"};

std::string numeric_address(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return {};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{};
  return ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0 ? text.data() : "";
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code failure;
  for (fs::directory_iterator at(folder, failure); !failure && at != fs::directory_iterator(); at.increment(failure)) {
    entries.push_back(at->path());
  }
  return entries;
}

/// As the links in /proc/PID/fd spell them.
std::set<std::string> listening_sockets(int port) {
  constexpr std::string_view listening = "0A";
  const std::string port_suffix = ':' + detail::hex_text(static_cast<std::uint64_t>(port), 4);
  std::set<std::string> sockets;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      std::array<std::string, 10> fields{};
      std::istringstream words(line);
      for (std::string& field : fields) words >> field;
      if (fields[3] == listening && detail::lower_case(fields[1]).ends_with(port_suffix)) {
        sockets.insert("socket:[" + fields[9] + ']');
      }
    }
  }
  return sockets;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return detail::excerpt(detail::trimmed(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace

bool is_this_host(const std::string& host) {
  utsname system{};
  if (::uname(&system) == 0 && detail::lower_case(system.nodename) == detail::lower_case(host)) return true;
  if (host == "0.0.0.0" || host == "::") return true;
  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return false;
  bool found = false;
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    found |= numeric_address(each->ifa_addr) == host;
  }
  ::freeifaddrs(interfaces);
  return found;
}

std::string forwarder_on_port(int port) {
  std::optional<std::set<std::string>> sockets;  // The kernel takes over 10 ms to list them, so only on need.
  for (const fs::path& process : entries_of("/proc")) {
    std::string name;
    std::getline(std::ifstream(process / "comm"), name);
    if (std::find(forwarders.begin(), forwarders.end(), name) == forwarders.end()) continue;
    if (!sockets) sockets = listening_sockets(port);
    for (const fs::path& file : entries_of(process / "fd")) {
      std::error_code ignored;
      if (sockets->contains(fs::read_symlink(file, ignored).string())) return name;
    }
  }
  return {};
}

hardware_info describe_this_host() {
  utsname system{};
  return {.cpu = processor_name(), .os = ::uname(&system) == 0 ? detail::lower_case(system.sysname) : ""};
}

}  // namespace speedmatrix::frontend
