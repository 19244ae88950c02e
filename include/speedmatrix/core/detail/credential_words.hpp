#pragma once

#include <array>
#include <string_view>

namespace speedmatrix::detail {

/// The words for a credential, as they stand in the name of a header, variable, flag or JSON member.
inline constexpr auto credential_words =
    std::to_array<std::string_view>({"key", "token", "secret", "pass", "password", "passwd", "passphrase", "_pwd",
                                     "auth", "authorization", "bearer", "credential", "cookie", "signature", "jwt"});

}  // namespace speedmatrix::detail
