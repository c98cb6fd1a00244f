#pragma once

#include "core/analysis/pattern.h"
#include "core/convert/plan.h"

#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// From a name in the selected network to the one in the output.
class OutputNaming {
public:
    OutputNaming(const ConvertOptions& options, const Selection& selection);

    std::string nameOf(std::string_view name) const;
    /// torch.compile and FSDP may wrap single layers, and the plain model does not load such names.
    bool stripsInnerWrappers() const { return m_hasInnerWrappers && !m_wouldCollide; }
    bool leavesInnerWrappers() const { return m_hasInnerWrappers && m_wouldCollide; }

private:
    std::string m_prefix;
    std::vector<Renaming> m_renamings;
    bool m_hasInnerWrappers = false;
    bool m_wouldCollide = false;
};

/// Gives the plan the modules' versions under their new names, or warns that its format loses them.
void carryModuleVersions(Plan& plan, const Selection& selection, const OutputNaming& naming);

} // namespace ckptview
