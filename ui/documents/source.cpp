#include "ui/documents/source.h"

#include "core/analysis/adapter_merge.h"
#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "ui/look.h"

namespace ckptview::ui {

SurveyPtr Source::open() const
{
    if (base.isEmpty()) {
        return surveyOf(openCheckpoint(toPath(path)), options);
    }
    const auto survey = surveyOf(openCheckpoint(toPath(base)), options);
    return withAdapter(survey, openCheckpoint(toPath(path)));
}

QString Source::name() const
{
    return (base.isEmpty() ? "" : oneLine(fileNameOf(toPath(base))) + " + ")
        + oneLine(fileNameOf(toPath(path)));
}

} // namespace ckptview::ui
