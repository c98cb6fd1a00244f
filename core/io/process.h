#pragma once

namespace ckptview {

bool standardErrorIsTerminal();
bool hasDisplay();
/// The cores that this process may use, which a job scheduler can make fewer than the machine's.
unsigned usableCores();
/// When all cores are busy, this thread and those that it starts give way to the main thread.
void yieldToMainThread();
/// From now on, a freed block of many megabytes serves later allocations, which then cause no page faults.
/// It is not the default, since the holes that growing vectors leave would raise a pickle's peak memory.
void reuseLargeBlocks();
/// The first call of main(). A write past the file-size limit becomes an error that we report, instead of a
/// fatal signal; on Windows, the standard streams carry UTF-8 as it is.
void prepareProcess();

} // namespace ckptview
