// All of weft, apart from <weft/asio_stream.hpp>, which needs Boost.Asio.
#pragma once

#include <weft/address.hpp>
#include <weft/channel.hpp>
#include <weft/clock.hpp>
#include <weft/deadline.hpp>
#include <weft/mutex.hpp>
#include <weft/result.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>
#include <weft/tcp.hpp>
#include <weft/this_fiber.hpp>
#include <weft/wait_group.hpp>
