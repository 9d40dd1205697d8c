// What this browser keeps for one participant, through reloads and closed tabs.

import { study } from "./study.js";

/** @param {number} nBytes */
function randomHex(nBytes) {
  const bytes = crypto.getRandomValues(new Uint8Array(nBytes));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Keeping {
  // It throws if the browser stores nothing for this site.
  constructor() {
    const query = new URLSearchParams(location.search);
    const names = [...study.id_parameters, ...study.further_parameters];
    const given = names.filter((name) => query.has(name));
    this.link = Object.fromEntries(given.map((name) => [name, query.get(name) ?? ""]));
    this.prefix = `catmodel ${location.pathname} ${given[0]}=${this.link[given[0]]}`;
    this.page = randomHex(8);
    // It is kept before it is first sent, so that a lost reply locks nobody out.
    const own = this.read("token") ?? randomHex(32);
    this.write("token", own);
    /** @type {string} */
    this.token = /^#[0-9a-f]{64}$/.test(location.hash) ? location.hash.slice(1) : own;
  }

  /** @param {string} token The one that the server accepted: ours, a link's or its cookie's. */
  keepToken(token) {
    this.token = token;
    this.write("token", token);
    history.replaceState(history.state, "", location.pathname + location.search);
  }

  // It leaves out what a platform added for this day alone.
  returnLink() {
    const kept = Object.entries(this.link).filter(([name], at) => at === 0 || name === "pilot");
    return `${location.origin}${location.pathname}?${new URLSearchParams(kept)}#${this.token}`;
  }

  // Otherwise this may be the next day's link, opened early, which must not get this day's code.
  awaitsEnding() {
    return history.state === "ended" || this.read("under way") === location.search;
  }

  /** @param {Task} task The one that is about to be shown. */
  noteProgress(task) {
    if (task.ending && this.awaitsEnding()) history.replaceState("ended", "");
    if (!task.ending) this.write("under way", location.search);
    else if (history.state === "ended") this.write("under way", null);
  }

  /** @param {() => void} onLoss Called when another tab takes over in its turn. */
  takeOver(onLoss) {
    this.write("page", this.page);
    addEventListener("storage", (event) => {
      if (event.key === `${this.prefix} page` && event.newValue && !this.isInCharge()) onLoss();
    });
  }

  isInCharge() {
    return (this.read("page") ?? this.page) === this.page;
  }

  /** @returns {{page: string, results: Result[]} | null} */
  unsent() {
    return this.read("unsent");
  }

  /** @param {Result[]} results */
  keepUnsent(results) {
    if (this.isInCharge()) this.write("unsent", { page: this.page, results });
  }

  /** @param {string} name */
  read(name) {
    return JSON.parse(localStorage.getItem(`${this.prefix} ${name}`) ?? "null");
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  write(name, value) {
    localStorage.setItem(`${this.prefix} ${name}`, JSON.stringify(value));
  }
}
