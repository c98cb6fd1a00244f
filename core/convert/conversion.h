#pragma once

#include "core/convert/plan.h"
#include "core/io/output_file.h"
#include "core/numerics/pool.h"

#include <mutex>

namespace ckptview {

struct ConversionResult {
    /// As carried out: tensors that proved damaged on reading may have left it.
    Plan plan;
    std::vector<std::string> paths;
    double writeSeconds = 0;
    /// Checking the input's checksums and reading the output back.
    double verifySeconds = 0;
    double syncSeconds = 0;
};

/// Throws an Error if the plan has problems, or would write over its input. Returns the outputs that
/// exist already.
std::vector<std::string> checkOutputs(const Plan& plan, const std::string& path);

/// Carries a plan out on all cores, in bounded memory. The output appears only after it has been
/// read back and found equal; a failure or a cancel leaves nothing behind.
class Conversion {
public:
    Conversion(Plan plan, std::string path, bool overwrites);

    /// Throws Error or Cancelled. Call it once.
    ConversionResult run();

    struct Status {
        std::string_view stage;
        /// Of this stage.
        double fraction = 0;
    };
    /// From any thread.
    Status status() const;

private:
    void runStage(
        std::string_view stage, const Progress& progress, double& seconds, const std::function<void()>& work);
    void requireFreeOutputs() const;
    void checkInput();
    /// Of a run of the plan's files.
    void write(std::size_t firstFile, std::size_t endFile);
    void verify(std::size_t firstFile, std::size_t endFile);
    void writeCompanions();
    void warnOfOlderWeights();
    void commit();

    ConversionResult m_result;
    std::string m_path;
    bool m_overwrites;
    std::vector<std::unique_ptr<OutputFile>> m_outputs;
    mutable std::mutex m_mutex;
    std::string_view m_stage = "Starting";
    const Progress* m_progress = nullptr;
};

} // namespace ckptview
