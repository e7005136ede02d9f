#pragma once

#include <string_view>

constexpr std::string_view chat_page = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weft chat</title>
<style>
  body { font: 16px system-ui, sans-serif; max-width: 40em; margin: 2em auto; padding: 0 1em }
  #log { height: 60vh; overflow-y: auto; border: 1px solid #aaa; padding: .5em; overflow-wrap: anywhere }
  form { display: flex; gap: .5em; margin-top: .5em }
  input { flex: 1; font: inherit }
</style>
<h1>weft chat</h1>
<p id="status" role="status">Connecting</p>
<div id="log" role="log"></div>
<form><input aria-label="Message" maxlength="4000" autocomplete="off" autofocus><button disabled>Send</button></form>
<script>
  const [state, log, form, input, button] =
    ["#status", "#log", "form", "input", "button"].map(name => document.querySelector(name));
  const socket = new WebSocket(location.origin.replace("http", "ws") + "/");
  socket.onopen = () => { state.textContent = "Connected"; button.disabled = false; };
  socket.onclose = () => { state.textContent = "Disconnected. Reload to join again."; button.disabled = true; };
  socket.onmessage = event => {
    log.appendChild(document.createElement("div")).textContent = event.data;
    if (log.children.length > 1000) log.firstChild.remove();
    log.scrollTop = log.scrollHeight;
  };
  form.onsubmit = event => {
    event.preventDefault();
    if (input.value) socket.send(input.value);
    input.value = "";
  };
</script>
</html>
)html";
