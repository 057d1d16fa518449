from django.urls import path

from notifications.slack import views

urlpatterns = [path("slack/interactions", views.interactions, name="slack_interactions")]
