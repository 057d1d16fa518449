import { guard } from "./guard.js";

const holdBack = guard(document.querySelector("main"));
holdBack();
