// A participant inside the page. With `isHurried`, frames come as fast as they are asked for.
// `script` has, by task, the places of the options to choose, and `thinking` is in real ms.
function startRobot({ script, isHurried, thinking }) {
  const channel = new MessageChannel();
  const soon = [];
  channel.port1.onmessage = () => soon.shift()();
  const later = (action) => {
    soon.push(action);
    channel.port2.postMessage(0);
  };
  let clock = 1000;
  if (isHurried) {
    performance.now = () => clock;
    window.requestAnimationFrame = (draw) => {
      const frame = () => draw((clock += 1000 / 60));
      // Thinking takes real time, in which hurried frames would run past a deadline.
      if (thinking && document.body.dataset.waits) setTimeout(frame, 1000 / 60);
      else later(frame);
    };
    // Each frame counts, but painting them would only cost time.
    addEventListener("DOMContentLoaded", () => (document.body.style.opacity = 0));
  }

  function send(target, event) {
    if (isHurried) Object.defineProperty(event, "timeStamp", { value: clock });
    target.dispatchEvent(event);
  }
  const click = (button) => send(button, new MouseEvent("click", { bubbles: true }));
  const codes = { space: [" ", "Space"], return: ["Enter", "Enter"] };
  function press(name) {
    const [key, code] = codes[name] ?? [name, /\d/.test(name) ? `Digit${name}` : `Key${name}`];
    send(window, new KeyboardEvent("keydown", { key, code }));
  }

  let [task, nAnswered, turn] = [null, 0, 0];
  function act() {
    const { waits, keys, task: now } = document.body.dataset;
    if (now !== task) [task, nAnswered] = [now, 0];
    const onward = document.querySelector(".shown .next_item");
    if (waits === "form") {
      const control = document.querySelector(".shown input, .shown textarea");
      if (control.type === "radio") control.click();
      else control.value = control.matches("input") ? "30" : "by eye";
      control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    if (waits === "form" || document.querySelector(".shown.long .next_item")) click(onward);
    else if (["page", "card", "blind spot"].includes(waits)) press("space");
    if (waits === "key") press(keys);
    if (waits === "choice") {
      const option = script[task]?.[nAnswered++] ?? 0;
      const key = keys.split(",")[option];
      const button = document.querySelector(`.shown [data-option="${option}"]`);
      // Never one key twice running, which would be a double strike.
      if (key) ["Shift", key].forEach(press);
      else if (button.closest(".page")) click(button);
      // Never twice at one spot, which would be a double tap.
      else send(button, new PointerEvent("pointerdown", { bubbles: true, clientX: 50 * turn }));
    }
  }
  addEventListener("DOMContentLoaded", () => {
    new MutationObserver(() => {
      const own = ++turn;
      const unlessOvertaken = () => own === turn && act();
      if (thinking) setTimeout(unlessOvertaken, thinking);
      else later(unlessOvertaken);
    }).observe(document.body, { attributeFilter: ["data-waits"] });
  });
}
