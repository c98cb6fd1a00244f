#include "ui/pages/contents_page.h"

#include "core/report/contents.h"
#include "ui/look.h"
#include "ui/models/contents_model.h"
#include "ui/widgets/row_view.h"

namespace ckptview::ui {
namespace {

class ContentsView final : public RowView {
public:
    explicit ContentsView(const CheckpointPtr& checkpoint)
        : m_checkpoint(checkpoint)
    {
        setAccessibleName("Contents");
        setObjectName("contents");
        setModel(new ContentsModel(checkpoint, this));
        setColumnWidth(0, 30 * fontMetrics().height());
        setColumnWidth(1, 15 * fontMetrics().height());
        // Small dicts, such as a configuration, are worth seeing at once.
        constexpr int kFewRows = 12;
        for (int row = 0; row < model()->rowCount() && model()->rowCount() <= kFewRows; ++row) {
            if (const auto index = model()->index(row, 0);
                model()->rowCount(index) <= kFewRows || model()->rowCount() == 1) {
                expand(index);
            }
        }
    }

    std::function<void(const Sink&)> csvWriter() const override
    {
        return [checkpoint = m_checkpoint](const Sink& sink) { writeContentsCsv(*checkpoint, sink); };
    }

private:
    CheckpointPtr m_checkpoint;
};

} // namespace

ContentsPage::ContentsPage()
{
    setLayout(columnOf({}));
}

void ContentsPage::present(bool /*isNewSurvey*/)
{
    if (layout()->isEmpty()) {
        layout()->addWidget(new ContentsView(survey()->checkpoint));
    }
}

} // namespace ckptview::ui
