#include "core/analysis/trace.h"

#include "core/formats/json.h"
#include "core/io/error.h"

namespace ckptview {

std::vector<TraceRecord> traceRecordsOf(const Checkpoint& checkpoint)
{
    const auto& version = checkpoint.metadataValue("ckptview_trace");
    if (version.isBlank()) {
        return {};
    }
    if (version.text() != "1") {
        throw FormatError("it has version " + version.text() + ", but this ckptview reads version 1");
    }
    const JsonDocument document(checkpoint.metadataValue("records").text());
    std::vector<TraceRecord> records;
    for (const auto record : document.root().list()) {
        records.push_back({record["name"].text(), record["layer"].text(), record["class"].text(),
            record["kind"].text(), record["type"].text()});
    }
    return records;
}

} // namespace ckptview
