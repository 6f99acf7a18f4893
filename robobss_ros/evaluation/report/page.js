// All players share one position, so that switching between them compares the same instant.
// An utterance's player covers a part of the time axis, from its data-start on.
const seconds = Number(document.body.dataset.seconds);
let current = null;
let whole = document.querySelector(".player audio"); // the one that a click on a chart plays

const position = () => Number(current.dataset.start ?? 0) + current.currentTime;

function switchTo(player) {
  if (current !== player) current?.pause();
  current = player;
  if (!player.dataset.start) whole = player;
}

for (const player of document.querySelectorAll("audio")) {
  player.addEventListener("play", () => {
    if (player.paused) return; // overtaken by a later switch
    if (current && current !== player && !player.dataset.start) {
      player.currentTime = position() < seconds - 0.01 ? position() : 0;
    }
    switchTo(player);
  });
  // Playing one that has ended seeks too, to 0. Only a listener's own seek moves the position.
  player.addEventListener("seeking", () => player.paused && switchTo(player));
  player.addEventListener("timeupdate", () => {
    if (player === current) document.body.style.setProperty("--played", position() / seconds);
  });
}

for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("click", (event) => {
    const player = plot.parentElement.querySelector("audio") ?? whole;
    if (!player) return;
    const box = plot.getBoundingClientRect();
    const time = (seconds * (event.clientX - box.left)) / box.width;
    switchTo(player);
    player.currentTime = Math.max(0, Math.min(time, seconds - 0.05));
    player.play().catch((error) => {
      if (error.name !== "AbortError") throw error; // that is a quick second click
    });
  });
}
