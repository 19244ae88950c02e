#pragma once

#include <string_view>

namespace speedmatrix::detail {

inline constexpr std::string_view html_style = R"css(
:root {
  color-scheme: light dark;
  --page: #f4f6fa; --card: #fff; --ink: #141b2b; --soft: #556075; --rule: #e0e5ee; --well: #f4f6fa; --accent: #1f5fd0;
  --good: #116b3a; --good-fill: #e2f5e9; --caution: #7d4e00; --caution-fill: #fff1cf; --bad: #b01e28; --bad-fill: #fde8e9;
  --heat-from: 97%; --heat-by: -32%;
  --s0: #1f5fd0; --s1: #c75b00; --s2: #00836a; --s3: #b3368f; --s4: #6b4fd1; --s5: #857000; --s6: #0b84a8; --s7: #596273;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #0d1119; --card: #161c28; --ink: #e9edf5; --soft: #9ca8bd; --rule: #293244; --well: #10151f; --accent: #7db0ff;
    --good: #6fdb9b; --good-fill: #12301f; --caution: #ffcd69; --caution-fill: #352a0f; --bad: #ff9299; --bad-fill: #3a181c;
    --heat-from: 13%; --heat-by: 22%;
    --s0: #6ea8ff; --s1: #ffa257; --s2: #3fd3ae; --s3: #f583d4; --s4: #ad99ff; --s5: #dcc850; --s6: #5fd0f0; --s7: #aab4c6;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1240px; margin: 0 auto; padding: 40px 24px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; overflow-wrap: anywhere;
}
h1 { margin: 2px 0 8px; font-size: clamp(22px, 3.2vw, 34px); line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 0; font-size: 18px; letter-spacing: -.01em; }
h3 { margin: 0 0 4px; font-size: 14px; }
p, ul, dl, dd, figure, pre { margin: 0; padding: 0; }
footer { margin-top: 24px; text-align: center; font-size: 13px; color: var(--soft); }
.kind { font-size: 13px; font-weight: 700; letter-spacing: .08em; text-transform: uppercase; color: var(--accent); }
.caption, figcaption, dt, thead, .highlights span, .muted { color: var(--soft); }
section .caption, figcaption, .highlights span { font-size: 13px; }
.good { --tone: var(--good); --fill: var(--good-fill); }
.caution { --tone: var(--caution); --fill: var(--caution-fill); }
.bad { --tone: var(--bad); --fill: var(--bad-fill); }
.answer { max-width: 62em; margin: 12px 0; font-size: clamp(16px, 1.8vw, 20px); line-height: 1.4; }
.banner { margin: 12px 0; padding: 12px 16px; border: 2px solid var(--tone); border-radius: 10px; background: var(--fill); }
.banner b, li b { color: var(--tone, var(--ink)); }
/* A screenshot of any one card still says so. */
.simulated section:not(.narrow) h2::after {
  content: "SIMULATED"; margin-left: 10px; padding: 2px 7px; border-radius: 5px; vertical-align: 2px;
  font-size: 11px; letter-spacing: .05em; color: var(--caution); background: var(--caution-fill);
}

main, .highlights { display: flex; flex-wrap: wrap; gap: 16px; margin-top: 16px; }
.highlights { margin-top: 24px; }
section, .highlights p { min-width: 0; padding: 18px 20px; border: 1px solid var(--rule); border-radius: 12px; background: var(--card); }
section { flex: 1 1 100%; }
section.narrow { flex: 2 1 200px; }
section.narrow + .narrow { flex: 3 1 330px; }
.narrow + .narrow + .narrow { flex: 4 1 400px; }
.highlights p { flex: 1 1 200px; }
.highlights p > * { display: block; }
.highlights strong { font-size: 28px; line-height: 1.25; letter-spacing: -.02em; color: var(--accent); }
.blocks { display: flex; flex-direction: column; gap: 16px; margin-top: 12px; }
.abreast { flex-flow: row wrap; gap: 20px 28px; }
.abreast > * { flex: 1 1 320px; min-width: 0; }
.abreast > .scroll { flex-basis: auto; }
figure { max-width: 480px; }
dl { display: grid; grid-template-columns: fit-content(42%) 1fr; gap: 4px 16px; font-size: 14px; }
dt { overflow-wrap: normal; }
pre { padding: 12px 14px; border-radius: 8px; background: var(--well); font-size: 13px; white-space: pre-wrap; }
code { font-family: ui-monospace, Menlo, Consolas, monospace; }
.notes { padding-left: 18px; font-size: 14px; }
.notes li + li { margin-top: 4px; }
.notes li { color: var(--ink); }

.scroll { overflow-x: auto; }
table { width: 100%; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { text-align: right; }
tbody { white-space: nowrap; }
thead th { font-size: 12px; line-height: 1.25; vertical-align: bottom; }
th:first-child { position: sticky; left: 0; background: var(--card); }
.left { text-align: left; }
.word { overflow-wrap: anywhere; }
td.good, td.caution, td.bad { color: var(--tone); font-weight: 600; }
.list { border-collapse: collapse; font-size: 13.5px; }
.list th, .list td { padding: 5px 10px; border-bottom: 1px solid var(--rule); }
.list th:first-child { padding-left: 0; }
.list tbody th { font-weight: 500; }
.list tbody tr:last-child > * { border-bottom: 0; }
.matrix { border-spacing: 3px; }
.matrix th:first-child { width: 1%; padding-right: 12px; }
.matrix thead th { padding-bottom: 4px; font-size: 13px; }
.matrix thead th + th { width: 8%; text-align: center; }
.matrix td { height: 58px; padding: 6px 8px; border-radius: 7px; text-align: center; font-size: 16px; font-weight: 650; background: var(--fill, var(--well)); }
.matrix td:empty { background: none; }
.matrix td.heat { background: hsl(213 85% calc(var(--heat-from) + var(--heat) * var(--heat-by))); }
.matrix td.muted {
  font-size: 12.5px; font-weight: 400;
  background: repeating-linear-gradient(135deg, var(--well) 0 6px, transparent 6px 12px);
}
small { display: block; font-size: 11.5px; font-weight: 400; line-height: 1.3; }

svg { display: block; }
.chart { width: 100%; font-size: 12px; text-anchor: middle; overflow: visible; }
.chart text { fill: var(--soft); }
.chart .end { text-anchor: end; }
.chart .label { fill: currentColor; font-size: 11px; font-weight: 600; stroke: var(--card); stroke-width: 3px; paint-order: stroke; }
.grid { stroke: var(--rule); }
.axis { stroke: var(--soft); }
.line, .p90, .p99 { fill: none; stroke: currentColor; }
.line { stroke-width: 1.8px; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.p90 { stroke-width: 4px; opacity: .55; }
.marker { fill: currentColor; stroke: var(--card); stroke-width: .8px; }
.trend { width: 100%; min-width: 70px; height: 30px; margin-bottom: 3px; color: var(--accent); }
.area { fill: currentColor; opacity: .15; }
.key { display: flex; flex-wrap: wrap; gap: 0 12px; margin: 6px 0; font-size: 12.5px; }
.key li { display: flex; align-items: center; gap: 4px; }
.key svg { width: 24px; flex: none; }
.series0 { color: var(--s0); } .series1 { color: var(--s1); } .series2 { color: var(--s2); } .series3 { color: var(--s3); }
.series4 { color: var(--s4); } .series5 { color: var(--s5); } .series6 { color: var(--s6); } .series7 { color: var(--s7); }

/* Nothing hides behind a scroll bar: each row of a wide table becomes a card. */
@media screen and (max-width: 900px) {
  tbody { white-space: normal; }
  tbody th, tbody td { overflow-wrap: anywhere; }
  .cards, .cards tbody { display: block; }
  .cards thead, .cards td:empty, .cards.list td.none { display: none; }
  .cards tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(72px, 1fr)); gap: 3px; padding: 6px 0; }
  .cards.list tr { grid-template-columns: repeat(auto-fill, minmax(96px, 1fr)); gap: 6px 8px; align-items: end; }
  .cards.list tr + tr { border-top: 1px solid var(--rule); }
  .cards.list tbody tr > * { padding: 0; border: 0; text-align: left; }
  table.cards tbody th:first-child { position: static; grid-column: 1 / -1; width: auto; font-size: 14px; font-weight: 700; }
  table.cards.matrix td { height: auto; }
  .cards tbody tr > ::before { content: attr(title); font-weight: 400; color: var(--soft); }
  .cards tbody th::before { margin-right: .4em; }
  .cards td::before { display: block; font-size: 11px; line-height: 1.25; }
  .cards .trend { min-width: 0; }
  .cards.list td.bad { grid-column: span 2; }
  .cards td.heat::before { color: inherit; }
}
@media screen and (min-width: 350px) {
  .list:not(.cards) td:not(.left) { white-space: nowrap; }
}
@media screen and (max-width: 600px) {
  body { padding: 20px 10px; }
  section, .highlights p { padding: 12px; }
  main, .highlights { gap: 10px; }
  .highlights p { flex-basis: 150px; }
  .highlights strong { font-size: 20px; }
  .matrix { border-spacing: 2px; }
  .matrix th:first-child { padding-right: 2px; font-size: 11px; }
  .matrix td { height: 46px; padding: 3px 4px; font-size: 12.5px; }
  .matrix td.muted { font-size: 10.5px; line-height: 1.2; white-space: normal; }
  small { font-size: 10px; }
  .list th, .list td { padding: 5px; }
  header .caption { font-size: 13px; }
}
@media print {
  @page { margin: 12mm; }
  body { padding: 0; background: none; font-size: 12px; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
  section { padding: 0; border: 0; }
  section.narrow, .abreast > * { flex-basis: 200px !important; }
  .highlights p { flex-basis: 120px; padding: 8px 12px; }
  .highlights strong { font-size: 18px; }
  h2, .caption { break-after: avoid; }
  figure, tr, pre, .matrix { break-inside: avoid; }
  .scroll { overflow: visible; }
  dl, pre, .notes { font-size: 10.5px; }
  .list, .list thead th, .matrix td.muted, small { font-size: 9px; }
  .list th, .list td { padding: 2px 4px; }
  .matrix td { height: 38px; padding: 2px; font-size: 12px; white-space: normal; }
  .trend { min-width: 0; }
}
)css";

}  // namespace speedmatrix::detail
