#pragma once

namespace weft {

/// For `bind`. A UDP socket has no backlog, and a Unix one no port.
struct listen_options {
  int backlog = 65535;      ///< Connections that may wait to be accepted. The kernel caps it at net.core.somaxconn.
  bool reuse_port = false;  ///< Lets several sockets share the port, and the kernel spread peers over them.
};

}  // namespace weft
