#pragma once

#include "core/report/report.h"

namespace ckptview {

/// Takes the output piece by piece, so that no table has to fit in memory as text.
using Sink = std::function<void(std::string_view)>;

/// RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
void writeCsv(const Table& table, const Sink& sink);
void appendCsvCell(std::string& line, const Datum& value);
/// With the byte-order mark that Excel needs to read UTF-8. The file appears whole or not at all.
void saveCsv(const std::string& path, const std::function<void(const Sink&)>& write);
void saveCsv(const std::string& path, const Table& table);
/// One file for each table, and one for the facts.
void saveCsvFolder(const std::string& folder, const Report& report);

/// One object: "schema", then `tables` under their names, then `fields`.
void writeJson(const Datum::Map& fields, const std::vector<Table>& tables, const Sink& sink);

void writeText(const Table& table, const Sink& sink);
/// Tables without rows are left out, unless they have something to say instead.
void writeText(const Report& report, const Sink& sink);

} // namespace ckptview
