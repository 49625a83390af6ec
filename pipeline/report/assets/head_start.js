// Asks for what the first page needs, while the other modules still load.

import { ask, loadOverview, overview } from "report/source.js";

export const firstLoad = loadOverview();
// The page asks again, and shows any failure.
firstLoad.then(() => !location.hash && overview.boards.length && ask("boards", overview.boards[0].board)).catch(() => {});
