import { html } from "../lib/html.js";

/** Strokes on a grid of 20. */
const PATHS = {
  library: "M4 3v14M8 3v14M11.5 4l4.5 12.5",
  releases: "M3 3h6.5l7.5 7.5-6.5 6.5L3 9.5zM6.75 6.75h.01",
  layers: "M10 3l7.5 4L10 11 2.5 7zM2.5 10.25l7.5 4 7.5-4M2.5 13.5l7.5 4 7.5-4",
  clock: "M10 2.5a7.5 7.5 0 100 15 7.5 7.5 0 000-15zM10 6v4l2.75 1.75",
  pulse: "M2 10h3.5L8 4l4 12 2.5-6H18",
  folder: "M2.5 4.5h5l2 2h8v9h-15z",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
  plus: "M10 4v12M4 10h12",
  close: "M5 5l10 10M15 5L5 15",
  check: "M4 10.5l4 4 8-9",
  up: "M10 16V4M5 9l5-5 5 5",
  down: "M10 4v12M5 11l5 5 5-5",
  chevron: "M8 5l5 5-5 5",
  sliders: "M3 6h8M15 6h2M3 14h2M9 14h8M13 4v4M7 12v4",
  trash: "M3.5 5.5h13M8 5.5V3h4v2.5M5 5.5L6 17h8l1-11.5",
  play: "M6 4l10 6-10 6z",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 016 0v3",
  alert: "M10 3l8 14H2zM10 8.5v3.5M10 14.5h.01",
  theme: "M10 2.5a7.5 7.5 0 100 15 7.5 7.5 0 000-15zM10 2.5v15M10 7h6.5M10 10h7.5M10 13h6.5",
  leave: "M8 3.5H3.5v13H8M8 10h9M13.5 6.5L17 10l-3.5 3.5",
  copy: "M7 7h10v10H7zM13 4V3H3v10h1",
  inbox: "M2.5 11l2.5-7h10l2.5 7v5h-15zM2.5 11H7l1 2h4l1-2h4.5",
};

/** @param {{name: keyof typeof PATHS}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
