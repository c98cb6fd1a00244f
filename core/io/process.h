#pragma once

namespace ckptview {

bool standardErrorIsTerminal();
bool hasDisplay();
/// The cores that this process may use, which a job scheduler can make fewer than the machine's.
unsigned usableCores();
/// Makes a write past the file-size limit an error that we report, instead of a fatal signal.
void surviveFileSizeLimit();

} // namespace ckptview
