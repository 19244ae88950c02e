// With SPEEDMATRIX_SEPARATE_COMPILATION, the client and the simulated server are compiled here.

#include "speedmatrix/net/impl/live_transport.ipp"
#include "speedmatrix/net/impl/sse_client.ipp"
#include "speedmatrix/sim/impl/loopback_server.ipp"
#include "speedmatrix/sim/impl/simulated_engine.ipp"
