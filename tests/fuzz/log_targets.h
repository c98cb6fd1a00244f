#pragma once

#include "core/io/byte_source.h"

#include <string>
#include <vector>

/// The targets for logs and settings. Beside crashes, they abort on a result that breaks what log.h promises.
namespace ckptview::fuzz {

void openEvents(const SourcePtr& bytes);
void openCsv(const SourcePtr& bytes);
void openJsonLines(const SourcePtr& bytes);
void openSettings(const SourcePtr& bytes);

std::vector<std::string> eventSeeds();
std::vector<std::string> csvSeeds();
std::vector<std::string> jsonLinesSeeds();
std::vector<std::string> settingsSeeds();

} // namespace ckptview::fuzz
