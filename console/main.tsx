import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/pages.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { takeTokenFromLink } from "./session.ts";

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);
render(<App />, document.body.appendChild(document.createElement("div")));
