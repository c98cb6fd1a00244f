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

QJsonObject Source::choices() const
{
    return {{"network", options.model ? QJsonValue(qs(*options.model)) : QJsonValue()},
        {"stored", options.view == ckptview::View::Stored}, {"base", base}};
}

void Source::restore(const QJsonObject& choices)
{
    if (choices.isEmpty()) {
        return;
    }
    options.model = choices["network"].isString() ? std::optional(choices["network"].toString().toStdString())
                                                  : std::nullopt;
    options.view = choices["stored"].toBool() ? ckptview::View::Stored : ckptview::View::Decoded;
    base = choices["base"].toString();
}

QString Source::name() const
{
    return (base.isEmpty() ? "" : oneLine(fileNameOf(toPath(base))) + " + ")
        + oneLine(fileNameOf(toPath(path)));
}

} // namespace ckptview::ui
