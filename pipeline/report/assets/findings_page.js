// What deserves attention: the findings, and the input that could not be used.

import { badge, caveat, code, pathCode, runLink } from "report/elements.js";
import { ask } from "report/source.js";
import { column, listing, numberColumn, proseColumn } from "report/tables.js";
import { counted } from "report/text.js";

const SEVERITIES = ["error", "warning", "info"];

export const FINDING = [
  column("severity", "Severity", { show: (severity) => badge(severity), order: (severity) => SEVERITIES.indexOf(severity) }),
  column("finding", "Finding"),
  proseColumn("message", "What it means"),
];

export async function findingsPage() {
  const run = proseColumn("run_id", "Run", { show: runLink, className: "prose name" });
  return listing("Findings", await ask("findings"), [run, ...FINDING]);
}

export async function rejectedPage() {
  const { records, files } = await ask("rejected");
  const file = proseColumn("source_path", "File", { show: pathCode });
  const reason = proseColumn("reason", "Reason");
  const omitted = (records[0]?.n_rejected ?? 0) - records.length;
  const above = omitted > 0 && caveat(`\`epochal sql rejected_records\` has ${counted(omitted, "more row")}.`);
  const columns = [file, numberColumn("source_line", "Line"), reason, proseColumn("excerpt", "Record", { show: code })];
  return [
    listing("Rejected records", records, columns, { above }),
    listing("Files not read", files, [file, column("status", "Status", { show: (status) => badge(status) }), reason]),
  ];
}
