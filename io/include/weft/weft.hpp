// All of weft, apart from <weft/asio_stream.hpp>, which needs Boost.Asio.
#pragma once

#include <weft/address.hpp>
#include <weft/call_once.hpp>
#include <weft/channel.hpp>
#include <weft/clock.hpp>
#include <weft/condition_variable.hpp>
#include <weft/deadline.hpp>
#include <weft/event.hpp>
#include <weft/fiber_local.hpp>
#include <weft/generator.hpp>
#include <weft/mutex.hpp>
#include <weft/pin.hpp>
#include <weft/result.hpp>
#include <weft/runtime.hpp>
#include <weft/select.hpp>
#include <weft/semaphore.hpp>
#include <weft/shared_mutex.hpp>
#include <weft/shield.hpp>
#include <weft/task.hpp>
#include <weft/task_group.hpp>
#include <weft/tcp.hpp>
#include <weft/this_fiber.hpp>
#include <weft/ticker.hpp>
#include <weft/wait_group.hpp>
