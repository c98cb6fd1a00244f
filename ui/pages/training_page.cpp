#include "ui/pages/training_page.h"

#include "core/report/run_charts.h"
#include "core/report/training_tables.h"
#include "ui/charts/curve_board.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

namespace ckptview::ui {

TrainingPage::TrainingPage()
    : m_scalerInWords(plainLabel())
    , m_absent(dimLabel())
    , m_curves(new CurveBoard(headingLabel("Logged up to this checkpoint")))
    , m_side(new QWidget)
{
    const std::array titles{"Optimizer param_groups", "Parameters and their optimizer state", "Saved numbers",
        "GradScaler", "Scheduler"};
    for (std::size_t index = 0; index < titles.size(); ++index) {
        m_views.at(index) = new TableView;
        m_panels.at(index) = panelOf(columnOf({headingLabel(titles.at(index)), {m_views.at(index), 1}}));
    }
    m_views[0]->setProperty("primary", true);
    static_cast<QBoxLayout*>(m_panels[3]->layout())->insertWidget(1, m_scalerInWords);
    auto* upper = panelOf(rowOf({{m_panels[0], 4}, {m_panels[4], 3}, {m_side, 3}}));
    m_side->setLayout(columnOf({{m_panels[2], 3}, {m_panels[3], 5}}));
    m_side->layout()->setContentsMargins(0, 0, 0, 0);
    m_body = splitterOf(Qt::Vertical, upper, 5, m_panels[1], 3);
    setLayout(columnOf({{splitterOf(Qt::Vertical, m_curves, 1, m_body, 1), 1}, m_absent}));
    m_curves->hide();
}

void TrainingPage::present(bool isNewSurvey)
{
    if (!isNewSurvey) {
        return;
    }
    m_curveJob.start(
        [checkpoint = survey()->checkpoint] {
            return curveChartsOf(std::make_shared<const Log>(
                readLogHistory("trainer_state.json", checkpoint->root()["trainer_state"]["log_history"])));
        },
        [this](std::vector<CurveChart> charts) {
            m_curves->setHidden(charts.empty());
            m_curves->setCharts(std::move(charts));
        });
    prepare(
        [survey = survey()] {
            const auto& training = survey->training;
            // The scaler's first row is its state in words, which has a label of its own here.
            const auto scaler = scalerTable(training);
            std::vector<NodeId> scalerRows;
            for (NodeId row = 1; row < scaler.rows; ++row) {
                scalerRows.push_back(row);
            }
            return std::array{paramGroupTable(training), slotTable(survey), progressTable(training),
                withRows(scaler, scalerRows), schedulerTable(training)};
        },
        [this](std::array<Table, 5> tables) {
            const std::array nouns{"optimizer", "", "epoch or step", "GradScaler", "scheduler"};
            QStringList absent;
            for (std::size_t index = 0; index < tables.size(); ++index) {
                if (tables.at(index).rows == 0 && index != 1) {
                    absent << nouns.at(index);
                }
                m_panels.at(index)->setHidden(tables.at(index).rows == 0);
                m_views.at(index)->setTable(std::move(tables.at(index)));
            }
            const bool isEmpty = absent.size() == 4;
            m_body->setHidden(isEmpty);
            m_side->setHidden(m_panels[2]->isHidden() && m_panels[3]->isHidden());
            m_absent->setAlignment(isEmpty ? Qt::AlignCenter : Qt::AlignLeft);
            setOrHide(m_absent,
                isEmpty
                    ? "This file holds no training state: no optimizer, scheduler, GradScaler, epoch or step."
                    : absent.isEmpty() ? ""
                                       : "Not in this file: " + absent.join(", ") + ".");
            if (const auto& scaler = survey()->training.scaler) {
                m_scalerInWords->setText("Loss scale " + qs(scaler->inWords()) + ".");
            }
        });
}

} // namespace ckptview::ui
