#pragma once

namespace ckptview {

bool standardErrorIsTerminal();
bool hasDisplay();
/// The cores that this process may use, which a job scheduler can make fewer than the machine's.
unsigned usableCores();
/// The first call of main(). A write past the file-size limit becomes an error that we report, instead of a
/// fatal signal; on Windows, the standard streams carry UTF-8 as it is.
void prepareProcess();

} // namespace ckptview
