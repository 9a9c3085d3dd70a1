// The players of a published page. Each has one clock, which its figures, timeline and sound all follow.
"use strict";
const { media, exhibits } = JSON.parse(document.getElementById("data").textContent);
const FADE = 0.015; // seconds, so that switching does not click
let context = null; // browsers allow sound only after a click
let active = null; // the last player to play; the others let go of their decoded sound

function decode(number) {
  const text = atob(media[number].split(",")[1]);
  return context.decodeAudioData(Uint8Array.from(text, (letter) => letter.charCodeAt(0)).buffer);
}

class Player {
  constructor(element) {
    Object.assign(this, exhibits[element.dataset.exhibit]);
    this.element = element;
    this.images = element.querySelectorAll(".figure img");
    this.slider = element.querySelector("input");
    this.button = element.querySelector(".play");
    this.signals = [...element.querySelectorAll("[data-media]")];
    this.buffers = new Map();
    this.origin = null; // while it plays, the time on `now`'s clock at which the timeline was at 0
    this.voice = null;
    this.request = 0; // counts requests for sound, so that one which is decoded too late is dropped
    this.show(element.dataset.start === "end" ? this.seconds : 0);
    if (!this.slider) return;
    if (this.signals.length) this.choose(this.signals[1] ?? this.signals[0]);
    this.button.onclick = () => (this.playing ? this.pause() : this.play());
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    for (const signal of this.signals) {
      signal.onclick = () => {
        if (signal === this.chosen && this.playing) return this.pause();
        this.choose(signal);
        return this.playing ? this.sound() : this.play();
      };
    }
    const answer = element.parentElement.querySelector(":scope > .answer");
    if (answer && element.dataset.start === "answer") {
      answer.ontoggle = () => answer.open && !this.playing && this.show(this.seconds);
    }
  }

  get playing() {
    return this.origin !== null;
  }

  now() {
    return this.chosen ? context.currentTime : performance.now() / 1000;
  }

  show(time) {
    this.time = time = Math.min(time, this.seconds);
    const moment = this.moments.findLast((each) => each.at <= time + 1e-6);
    if (moment !== this.moment) {
      this.moment = moment;
      moment.pictures.flat().forEach((number, k) => (this.images[k].src = media[number]));
    }
    this.element.classList.toggle("ended", moment.ended);
    if (!this.slider) return;
    this.slider.value = time;
    this.slider.setAttribute("aria-valuetext", moment.clock);
    this.slider.parentElement.style.setProperty("--played", `${(100 * time) / this.seconds}%`);
    this.element.querySelector(".clock").textContent = moment.clock;
  }

  choose(signal) {
    this.chosen = signal;
    for (const each of this.signals) each.setAttribute("aria-pressed", each === signal);
    const heights = [...signal.dataset.envelope];
    const step = this.soundSeconds / this.seconds / heights.length;
    const bars = heights.map((height, k) => `M${k * step} ${-height - 0.2}h${step}V${+height + 0.2}h${-step}Z`);
    const path = this.element.querySelector(".track path");
    path.setAttribute("d", bars.join(""));
    path.style.fill = signal.style.getPropertyValue("--own");
  }

  play() {
    if (active && active !== this) {
      active.pause();
      active.buffers.clear();
    }
    active = this;
    if (this.chosen) {
      if (navigator.audioSession) navigator.audioSession.type = "playback"; // or a muted iPhone is silent
      context ??= new AudioContext();
      context.resume();
    }
    this.origin = 0;
    this.button.textContent = "Pause";
    this.seek(this.time < this.seconds - 0.05 ? this.time : 0);
    const follow = () => {
      this.show(this.now() - this.origin);
      if (this.time < this.seconds) this.animation = requestAnimationFrame(follow);
      else this.pause();
    };
    this.animation = requestAnimationFrame(follow);
  }

  pause() {
    cancelAnimationFrame(this.animation);
    this.origin = null;
    this.request++;
    this.button.textContent = "Play";
    this.fadeOut();
  }

  seek(time) {
    this.show(time);
    if (!this.playing) return;
    this.origin = this.now() - time;
    if (this.chosen) this.sound();
  }

  // Starts the chosen signal at the place that the clock has reached.
  async sound() {
    const request = ++this.request;
    const number = this.chosen.dataset.media;
    if (!this.buffers.has(number)) this.buffers.set(number, decode(number));
    const buffer = await this.buffers.get(number);
    if (request !== this.request) return;
    const when = this.fadeOut();
    const source = new AudioBufferSourceNode(context, { buffer });
    const volume = new GainNode(context, { gain: 0 });
    volume.gain.setTargetAtTime(1, when, FADE / 3);
    source.connect(volume).connect(context.destination);
    source.start(when, when - this.origin);
    this.voice = { source, volume };
  }

  // Returns the time at which the fade begins.
  fadeOut() {
    const when = context ? context.currentTime + FADE : 0;
    this.voice?.volume.gain.setTargetAtTime(0, when, FADE / 3);
    this.voice?.source.stop(when + 3 * FADE);
    this.voice = null;
    return when;
  }
}

for (const element of document.querySelectorAll(".exhibit")) new Player(element);
